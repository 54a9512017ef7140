#pragma once

#include <string>
#include <string_view>

#include "gate/policy/demand.hpp"

namespace iogate {

/// One reason to hold a job. Each is a constant beside the rule that gives it.
struct Cause {
  /// What the job waits for. A later kind is nearer to a start.
  enum class Kind : std::uint8_t {
    /// A closure to end.
    kAdmin,
    /// Its user or account to be under an admin's limit.
    kLimit,
    /// The load to fall.
    kLoad,
    /// Room in the budget. Such a job may keep the jobs behind it waiting.
    kRoom,
    /// Other users to have their part of the budget.
    kShare,
    /// Other jobs on the file that Verdict::file gives.
    kFile,
    kOther,
  };

  /// As `iogate status` and the metrics count it.
  std::string_view name;
  Kind kind;
  /// The reason. It may use {have}, {need} and {limit} of the verdict, {file}, {order}, {window}
  /// and {time}.
  std::string_view text;
  /// What the scheduler shows in its place, if `text` has figures that keep changing.
  std::string_view steady_text{};
};

/// Whether a job may start and, if not, why.
struct Verdict {
  /// Null if the job may start.
  const Cause* cause = nullptr;
  /// Held: the budget is the fallback for an unknown load.
  bool fallback = false;
  /// Admitted: the job has waited past iogate_max_wait, and has its turn to ignore the load.
  bool overdue = false;
  /// Held: the resource at fault. Admitted: the job's SE, which settles a choice of replicas.
  ResourceId resource = kNoResource;
  /// Held for a file: its index in Demand::files.
  std::uint16_t file = 0;
  /// Held: what there is, what the job adds, and the limit.
  float have = 0;
  float need = 0;
  float limit = 0;
  /// Admitted: the slots of its SE that the job must leave to an earlier one.
  float kept = 0;

  bool admitted() const { return cause == nullptr; }
  bool waits_for(Cause::Kind kind) const { return cause != nullptr && cause->kind == kind; }
  bool operator==(const Verdict&) const = default;
};

inline Verdict hold(const Cause& cause, ResourceId resource, double have = 0, double need = 0,
                    double limit = 0) {
  return {.cause = &cause,
          .resource = resource,
          .have = static_cast<float>(have),
          .need = static_cast<float>(need),
          .limit = static_cast<float>(limit)};
}

/// For a cause whose text has {time}.
Verdict hold_at(const Cause& cause, ResourceId resource, WallTime time);

/// Sites count their jobs by the scheduler's reasons, so those have no live figures.
enum class Wording { kLive, kSteady };

/// A refusal as every tool shows it, such as "iogate: se1 load 1.32 >= 1.00". `detail` is the
/// name of the file that it is for, unless that is private, or the admin's limit in words.
std::string describe(const Verdict& refusal, const Config& config, std::string_view detail = {},
                     Wording wording = Wording::kLive);

}  // namespace iogate

#pragma once

#include <string>
#include <string_view>

#include "policy/demand.hpp"

namespace iogate {

enum class Cause : std::uint8_t {
  kNone,
  kStarting,
  kClosed,
  kLoad,
  kBudget,
  kPace,
  kQueue,
  kShare,
  kSameFile,
  kFileRunning,
  kLeader,
  kBurst,
  kNodeSlots,
};
inline constexpr std::size_t kCauseCount = static_cast<std::size_t>(Cause::kNodeSlots) + 1;

/// Whether a job may start and, if not, why.
struct Verdict {
  Cause cause = Cause::kNone;
  /// Held: the budget is the fallback for an unknown load.
  bool fallback = false;
  /// Admitted: the job has waited past iogate_max_wait, and has its turn to ignore the load.
  bool overdue = false;
  /// Held: the resource at fault. Admitted: the job's SE, which settles a choice of replicas.
  ResourceId resource = kNoResource;
  /// The index in Demand::files, for a cause that concerns a file.
  std::uint16_t file = 0;
  /// The numbers of the reason: what there is, what the job adds, and the limit.
  float have = 0;
  float need = 0;
  float limit = 0;

  bool admitted() const { return cause == Cause::kNone; }
  bool concerns_file() const {
    return cause == Cause::kSameFile || cause == Cause::kFileRunning || cause == Cause::kLeader;
  }
  bool operator==(const Verdict&) const = default;
};

std::string_view name_of(Cause cause);

/// The reason as every tool shows it, such as "iogate: se1 load 1.32 >= 1.00". An empty
/// `file_name` keeps the file private.
std::string describe(const Verdict& verdict, const Config& config, std::string_view file_name = {});

}  // namespace iogate

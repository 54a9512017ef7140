#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/config/config.hpp"
#include "common/state/override.hpp"
#include "common/util/time.hpp"

namespace iogate {

/// What an admin has ordered without a reconfigure. Commands write it and the gate reads it.
struct Overrides {
  enum class Action { kNone, kClose, kOpen, kBudget, kLimit };
  struct Entry {
    std::string resource;
    Action action = Action::kNone;
    /// For kBudget and kLimit.
    double slots = 0;
    /// Only a closure can be planned.
    std::optional<WallTime> from{};
    std::optional<WallTime> until{};
    std::string reason{};
    /// Whom kLimit is for: a user, with the name that the admin gave, or else an account.
    std::optional<std::uint32_t> uid{};
    std::string party{};

    bool is_for_same_party(const Entry& other) const;
    bool is_planned(WallTime now) const { return from > now; }
    bool is_over(WallTime now) const { return until && *until <= now; }
    /// Adds it to what other entries have ordered for the resource.
    void apply(Override& orders, WallTime now) const;
  };

  std::vector<Entry> entries;
  /// When release-all last ran.
  std::optional<WallTime> released_at;
  /// The highest job id in the queue at that time, or 0 if it was empty. It tells old jobs from new
  /// ones after the clock is set back.
  std::uint32_t released_through = 0;

  /// It takes the place of the entries that it contradicts. Planned closures stay.
  void add(const Entry& entry, WallTime now);
  /// What the entries come to, by ResourceId.
  std::vector<Override> by_resource(const Config& config, WallTime now) const;
  /// Whether release-all lets a job past the gate. `first_job_id` is an array's job id, since its
  /// tasks get their own ids later. `eligible_at` is the epoch for a job that is not eligible yet.
  bool releases(std::uint32_t first_job_id, WallTime eligible_at) const;
};

/// Without `names_party`, it says neither who is limited nor why.
std::string describe(const Overrides::Entry& entry, WallTime now, bool names_party = true);

/// A warning for each override of a resource that the configuration lacks.
std::vector<std::string> stray_overrides(const Overrides& overrides, const Config& config,
                                         WallTime now);

std::string overrides_path(const std::string& state_dir);
std::string encode_overrides(const Overrides& overrides);
/// Throws Error for a damaged file or a newer format.
Overrides decode_overrides(std::string_view text);

}  // namespace iogate

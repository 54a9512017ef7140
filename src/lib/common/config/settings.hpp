#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/util/time.hpp"

namespace iogate {

enum class Mode { kEnforce, kObserve, kOff };
std::string_view name_of(Mode mode);

/// The iogate_* keys of SchedulerParameters in slurm.conf.
struct Settings {
  Mode mode = Mode::kEnforce;
  double low = 0.6;
  double high = 1.0;
  double cpu_bound = 0.1;
  Seconds max_wait{3600};
  /// Starts per file and window; 0 is no limit. If empty, starts are spaced evenly, at a pace that
  /// Controller=auto adjusts.
  std::optional<int> same_file;
  Seconds same_file_window{10};
  /// Running jobs per file; 0 is no limit.
  int same_file_running = 0;
  /// Starts per window of one user's IO-bound jobs that name no file; 0 is no limit. If empty it
  /// follows the budget.
  std::optional<int> burst;
  std::optional<double> node_slots;
  int boost = 10000;

  /// Starts per file and second while `same_file` is empty, at a pace of 1.
  double usual_file_rate() const { return 6 / same_file_window.count(); }
  bool operator==(const Settings&) const = default;
};

/// Reads a SchedulerParameters value, ignoring Slurm's own keys. `origin` starts error messages.
Settings read_settings(std::string_view scheduler_parameters, const std::string& origin);
/// Only iogate_mode, whatever mistakes the other keys have. Empty if it is missing or wrong itself.
std::optional<Mode> read_mode(std::string_view scheduler_parameters);

}  // namespace iogate

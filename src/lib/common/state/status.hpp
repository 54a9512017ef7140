#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/config/settings.hpp"
#include "common/state/coverage.hpp"
#include "common/state/room.hpp"
#include "common/state/usage.hpp"
#include "common/util/json.hpp"

namespace iogate {

struct VoStatus {
  std::string name;
  double slots_used = 0;
  int held = 0;
  /// Counters over the IO-bound jobs that started: how many, and their summed wait.
  std::uint64_t started = 0;
  Seconds waited{0};
};

/// What the transfer slots and the brake have done on one SE. Only the history has it.
struct Steered {
  int transfers_held = 0;
  /// Counters of the monitor, summed over steps and transfers.
  Seconds paused_for{0};
  Seconds would_pause_for{0};
  Seconds waited_for{0};
};

struct ResourceStatus {
  std::string name;
  bool is_storage = true;
  LoadState state = LoadState::kUnknown;
  std::optional<double> load;
  std::optional<double> throughput;
  std::optional<double> streams;
  double low = 0;
  double high = 0;
  Usage usage;
  /// Why the budget is what it is: a fallback, an override or a controller's reason.
  std::string note;
  /// Held jobs by cause.
  std::vector<std::pair<std::string, int>> causes;
  /// Empty under PrivateData.
  std::vector<VoStatus> vos;
  bool is_closed = false;
  std::optional<Slowdowns> slowdowns{};
  std::optional<Steered> steered{};
  /// As in the snapshot.
  int paused_steps = 0;

  /// An admin's closure hides the state of the load.
  std::string_view shown_state() const;
};

/// Counters over all jobs that started, IO-bound or not.
struct AccountStatus {
  std::string name;
  std::uint64_t started = 0;
  Seconds waited{0};
};

/// The gate's public view. It names no job, user or file.
struct Status {
  WallTime time;
  Mode mode = Mode::kEnforce;
  /// What is wrong with the configuration or the state folder, if anything.
  std::string problem;
  std::vector<ResourceStatus> resources;
  /// Counters of the gate's work under the controller's locks.
  std::uint64_t sweeps = 0;
  Seconds sweep_time{0};
  /// The longest that it has held them at one time.
  Seconds longest_lock{0};
  /// The cluster's CPUs, and those that running jobs have.
  std::uint64_t cpus = 0;
  std::uint64_t busy_cpus = 0;
  /// Empty under PrivateData.
  std::vector<AccountStatus> accounts{};
  std::vector<std::string> warnings{};
  /// Empty without a job service.
  std::optional<Coverage> nodes{};
};

std::string status_path(const std::string& state_dir);
Json to_json(const Status& status);
/// Throws Error for a damaged file or a newer format.
Status decode_status(std::string_view text);

}  // namespace iogate

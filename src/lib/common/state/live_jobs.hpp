#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/state/coverage.hpp"
#include "common/util/time.hpp"

namespace iogate {

/// About 400,000 jobs that use one SE each.
inline constexpr std::size_t kMaxLiveJobsBytes = std::size_t{16} << 20;

/// For each slot one transfer runs and one waits. The queue then outlasts the delay of the next
/// start, and yet few CPUs stand idle in it.
inline constexpr double kTransfersPerSlot = 2;

/// What running jobs do now, as their nodes and their transfers report it. Written by the monitor
/// about once a PollInterval, and read by the gate.
struct LiveJobs {
  struct Use {
    /// An index into `resources`.
    std::uint16_t resource = 0;
    /// Kept busy or waiting over about the last interval, beyond the job's transfer slots.
    double streams = 0;
    /// The transfer slots that it holds or waits for now, and their sum over time.
    double slots = 0;
    double slot_seconds = 0;

    bool operator==(const Use&) const = default;
  };
  struct Job {
    /// Slurm's own number for the job, which differs for each task of an array.
    std::uint32_t id = 0;
    /// For how long its nodes have measured it. Empty if it is known only from its transfers.
    std::optional<Seconds> measured{};
    /// Empty for a job that uses no SE.
    std::vector<Use> uses{};
    /// A transfer can name any job, so the gate checks this.
    std::uint32_t uid = 0;
    bool can_be_paused = false;
    /// Its kind reads only as it starts, and it has done so.
    bool is_done_reading = false;
    /// By the brake, as far as this monitor knows. The file does not have it.
    Seconds paused{0};

    bool operator==(const Job&) const = default;
  };

  WallTime time;
  /// The SEs, and the resources to which their metadata is charged.
  std::vector<std::string> resources;
  /// A job whose nodes are not heard from is absent, and not idle.
  std::vector<Job> jobs;
  Coverage coverage{};
};

std::string live_jobs_path(const std::string& state_dir);
/// Throws Error if the text would pass kMaxLiveJobsBytes.
std::string encode_live_jobs(const LiveJobs& live);
/// Throws Error for a damaged or oversized file, or a newer format. Every index is valid.
LiveJobs decode_live_jobs(std::string_view text);

}  // namespace iogate

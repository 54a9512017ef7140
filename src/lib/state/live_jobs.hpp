#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "util/time.hpp"

namespace iogate {

/// About 700,000 jobs that use one SE each.
inline constexpr std::size_t kMaxLiveJobsBytes = std::size_t{16} << 20;

/// What running jobs do now, as their nodes report it. Written by the monitor about once a
/// PollInterval, and read by the gate.
struct LiveJobs {
  struct Use {
    /// An index into `storage`.
    std::uint16_t storage = 0;
    /// Kept busy or waiting over about the last interval, summed over steps and nodes.
    double streams = 0;

    bool operator==(const Use&) const = default;
  };
  struct Job {
    /// Slurm's own number for the job, which differs for each task of an array.
    std::uint32_t id = 0;
    /// For how long the job has been measured.
    Seconds measured{0};
    /// Empty for a job that uses no SE.
    std::vector<Use> uses;

    bool operator==(const Job&) const = default;
  };

  WallTime time;
  /// The names of SEs.
  std::vector<std::string> storage;
  /// A job whose nodes are not heard from is absent, and not idle.
  std::vector<Job> jobs;
};

std::string live_jobs_path(const std::string& state_dir);
/// Throws Error if the text would pass kMaxLiveJobsBytes.
std::string encode_live_jobs(const LiveJobs& live);
/// Throws Error for a damaged or oversized file, or a newer format. Every index is valid.
LiveJobs decode_live_jobs(std::string_view text);

}  // namespace iogate

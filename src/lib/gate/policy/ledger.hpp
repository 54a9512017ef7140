#pragma once

#include <unordered_map>
#include <vector>

#include "common/state/limits.hpp"
#include "common/util/bucket.hpp"
#include "gate/policy/tenants.hpp"

namespace iogate {

/// The charges on one resource.
struct Account {
  double used = 0;
  int running = 0;
  int io_running = 0;
  Bucket pace;
  /// The streams that jobs have opened, less those closed, which the latest reading does not show.
  double unseen = 0;
  /// The streams of the jobs that are in their Opening.
  double opening = 0;
  std::vector<double> used_by_vo;
  Tenants tenants;
  /// When the next overdue job may have its turn.
  Time next_overdue = Time::min();
  /// When a job that the gate can hold last started or ended here.
  Time last_change = Time::min();
};

/// What has been charged. The planner works on a copy.
struct Ledger {
  std::vector<Account> accounts;
  /// By burst_id().
  std::unordered_map<std::uint64_t, Bucket> bursts;
};

enum class Posting {
  kStart,
  /// A job that was running already: it is counted, but is no new start.
  kRestore,
  /// An ended job also gives back its pacing, so that short jobs can keep a budget full.
  kEnd,
};

inline std::uint64_t burst_id(std::uint32_t user, ResourceId storage) {
  return std::uint64_t{user} << 16 | storage;
}

/// Whether the job is staggered with its user's other jobs on `storage`, for want of a file name.
bool in_burst(const Demand& demand, ResourceId storage);

/// Whether the job's Opening is counted. It is not where readings pace the job, since until one can
/// show it, an IO-bound job is taken to have its streams open anyway.
bool counts_opening(const Demand& demand, const std::vector<Resource>& resources, Time now);

/// Adds the job's slots to the sums, or with a `sign` of -1 takes them out. It paces nothing.
void count_slots(Ledger& ledger, const Config& config, const Demand& demand, ResourceId storage,
                 int sign);

void post(Ledger& ledger, Posting posting, const Demand& demand, ResourceId storage,
          const std::vector<Resource>& resources, const Config& config, Time now);

}  // namespace iogate

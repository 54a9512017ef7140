#pragma once

#include <unordered_map>
#include <vector>

#include "policy/file_pacer.hpp"
#include "policy/ledger.hpp"
#include "policy/verdict.hpp"

namespace iogate {

/// Starts that a plan has promised, by FilePacer id.
using PromisedFiles = std::unordered_map<std::uint64_t, int>;

/// The admission rules for one job against one ledger. It changes nothing and does not allocate.
struct Judge {
  const Config& config;
  const std::vector<Resource>& resources;
  const FilePacer& files;
  const Ledger& ledger;
  Time now;
  /// Set for each resource on which an earlier job waits. Null if order does not matter.
  const std::vector<char>* lines = nullptr;
  const PromisedFiles* promised = nullptr;
  /// Lowered to the time at which a refusal ends by itself.
  Time* retry_at = nullptr;

  /// Picks among the job's replicas, if it has any. `dice` drives ReplicaChoice=random.
  Verdict choose(const Demand& demand, bool overdue, std::uint64_t dice) const;
  Verdict decide(const Demand& demand, ResourceId storage, bool overdue) const;

 private:
  Verdict check_load(const Claim& claim, bool overdue) const;
  Verdict check_file(const FileUse& file, ResourceId storage) const;
  Verdict check_spacing(const FilePacer::Record* record, int ahead, ResourceId storage) const;
  Verdict check_burst(const Demand& demand, ResourceId storage) const;
  Verdict check_room(const Claim& claim, bool overdue) const;
  double score(const Demand& demand, const Claim& replica) const;
  void retry(Time at) const;
};

Seconds leader_time(const Config& config, ResourceId storage);

/// Whether `slots` is within `limit`, allowing for costs being single-precision.
inline bool fits(double slots, double limit) { return slots <= limit * (1 + 1e-6); }

}  // namespace iogate

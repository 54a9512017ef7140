#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "common/config/config.hpp"
#include "common/state/override.hpp"

namespace iogate {

using JobId = std::uint32_t;
inline constexpr ResourceId kNoResource = std::numeric_limits<ResourceId>::max();

/// Whether `slots` is within `limit`, allowing for costs being single-precision.
inline bool fits(double slots, double limit) { return slots <= limit * (1 + 1e-6); }

/// What a job costs on one resource.
struct Claim {
  ResourceId resource = kNoResource;
  /// If not, the cost is counted but the job is never held for it.
  bool io_bound = false;
  /// One of several replicas. Only the chosen one applies.
  bool replica = false;
  float slots = 0;

  bool applies(ResourceId chosen) const { return !replica || resource == chosen; }
  /// Whether the job can be held for this claim.
  bool binds(ResourceId chosen) const { return io_bound && applies(chosen); }
};

struct FileUse {
  FileKey key = 0;
  /// kNoResource stands for the job's own SE, whichever that turns out to be.
  ResourceId storage = kNoResource;

  ResourceId storage_given(ResourceId chosen) const {
    return storage == kNoResource ? chosen : storage;
  }
};

/// The streams that a job has open just after its start, beyond its claims.
struct Opening {
  ResourceId resource = kNoResource;
  float streams = 0;
  float seconds = 0;
  /// See Cost::Opening.
  float crowd = 0;
};

/// All that the gate knows about a job. One is kept for every queued job, so it is small.
struct Demand {
  std::vector<Claim> claims;
  std::vector<FileUse> files;
  float weight = 0;
  std::uint32_t user = 0;
  VoId vo = 0;
  /// The job's SE, or the first of its replicas.
  ResourceId storage = kNoResource;
  /// Jobs like it were measured as CPU-bound, whatever its weight says. It gets no boost.
  bool is_known_cpu_bound = false;
  /// It names files that no other job reads, which are not in `files`.
  bool has_own_files = false;
  /// Over 0, its slots on storage. They are then not its weight times its CPUs.
  float io_streams = 0;
  /// Its claims are measured streams, and so have nothing to do with its CPUs either.
  bool is_measured = false;
  /// Set if nothing is known about the job, to a resource that the nodes guard.
  ResourceId scouts = kNoResource;
  Opening opening{};
  AccountKey account = 0;
  /// The further SEs that it is known to use, at no cost to speak of. Only a closure heeds them.
  std::vector<ResourceId> touches{};

  bool has_replicas() const { return !claims.empty() && claims.front().replica; }
  bool io_bound() const {
    return std::any_of(claims.begin(), claims.end(), [](Claim claim) { return claim.io_bound; });
  }
  /// The most streams that the job can have open under one of its claims on an SE. For a tagged job
  /// that is one for each CPU.
  double streams(const Claim& claim) const {
    if (is_measured) return std::max(claim.slots, 1.0F);
    return weight > 0 ? claim.slots / weight : 0;
  }
  bool has_opening() const { return opening.streams > 0; }
  bool is_scout() const { return scouts != kNoResource; }
  /// For its cost. Any other job is held only for a closure, or as a scout of a full batch.
  bool can_be_held() const { return !files.empty() || has_opening() || io_bound(); }
  bool uses_any() const { return can_be_held() || !claims.empty() || !touches.empty(); }
};

}  // namespace iogate

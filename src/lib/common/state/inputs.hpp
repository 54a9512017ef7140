#pragma once

#include <memory>
#include <vector>

#include "common/state/costs.hpp"
#include "common/state/limits.hpp"
#include "common/state/live_jobs.hpp"
#include "common/state/overrides.hpp"
#include "common/state/snapshot.hpp"

namespace iogate {

/// What the monitor and the admin have said.
struct Inputs {
  struct Reading {
    SnapshotEntry entry;
    /// On the steady clock, so that a jump of the calendar cannot make it fresh again.
    Time taken_at;
  };

  struct Measurements {
    LiveJobs live;
    Time taken_at;
  };

  std::vector<Reading> readings;
  Overrides overrides;
  /// Both are null without a job service.
  std::shared_ptr<const Measurements> measurements{};
  std::shared_ptr<const Costs> costs{};
};

/// The inputs in force, by resource.
class AppliedInputs {
 public:
  explicit AppliedInputs(const Config& config);

  /// Gives them to the resources. Call it again from time to time, since overrides run out.
  /// Returns whether they are other ones than before.
  bool apply(std::shared_ptr<const Inputs> inputs, std::vector<Resource>& resources, WallTime wall);

  const Overrides& overrides() const { return inputs_->overrides; }
  const std::shared_ptr<const Inputs::Measurements>& measurements() const {
    return inputs_->measurements;
  }
  /// Null if nothing has been measured.
  const std::shared_ptr<const Costs>& costs() const { return inputs_->costs; }
  /// Null if there is none.
  const Inputs::Reading* reading(ResourceId id) const { return readings_[id]; }

 private:
  const Config* config_;
  std::shared_ptr<const Inputs> inputs_ = std::make_shared<const Inputs>();
  std::vector<const Inputs::Reading*> readings_;
};

}  // namespace iogate

#pragma once

#include "gate/queue/host.hpp"

namespace iogate {

/// What one slice of a sweep did.
struct SliceResult {
  /// The rest of the fields are set only by a sweep's last slice.
  bool finished = false;
  /// The scheduler's queue has changed, so that a pass is worth while.
  bool wants_pass = false;
  /// No job has a weight or a file.
  bool is_idle = false;
  /// See Plan::needs_recheck.
  bool needs_recheck = false;
  /// When the sweep's own verdicts go out of date.
  Time next = Time::max();
  /// What the next sweep will cost, which leaves out the weighing of new jobs.
  Seconds cost{0};
};

/// Says when the next slice of a sweep is due. Every pause is a multiple of the work before it,
/// which bounds the gate's share of the scheduler's time.
class SweepTimer {
 public:
  /// How long a slice may take, and the pause after it.
  static constexpr Seconds kSlice{0.01};

  void request(Urgency urgency, Time now);
  /// Call these around each slice.
  void begin(Time now);
  void end(const SliceResult& result, Time now);

  Time due() const;

 private:
  SliceResult last_{.finished = true, .is_idle = true};
  Time last_end_ = Time::min();
  // When each kind of request was first made.
  Time soon_ = Time::max();
  Time news_ = Time::max();
  Time lazy_ = Time::max();
  Time lazy_until_ = Time::min();
};

}  // namespace iogate

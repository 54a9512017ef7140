#pragma once

#include <unordered_map>
#include <vector>

#include "tools/sim/model/scenario.hpp"

namespace iogate::sim {

class Execution;

/// What controls jobs after their start.
class Steerer {
 public:
  virtual ~Steerer() = default;

  /// A job has reached a phase. If the answer is no, it waits for Execution::proceed().
  virtual bool enters(Storage::Id id, const Activity& phase, Seconds now) = 0;
  virtual void leaves(Storage::Id id, bool has_ended, Seconds now) = 0;
  /// Called before any other. The storage outlives the run.
  virtual void watch(const Storage& /*storage*/) {}
  /// Called after any of those, and when it is due.
  virtual void act(Execution& execution, Seconds now) = 0;
  virtual Seconds due() const { return Seconds::max(); }
};

/// Takes started jobs through their phases on the storage.
class Execution {
 public:
  using Id = Storage::Id;

  /// `steerers` has one for each cluster, or none. All must outlive this.
  Execution(const std::vector<Job>& jobs, Storage& storage, std::vector<Steerer*> steerers);

  void begin(Id id);
  /// Moves on to `time`, and returns the jobs that ended on the way.
  std::vector<Id> advance(Seconds time);
  std::optional<Seconds> next_event();

  void pause(Id id);
  /// For a job that waits or is paused.
  void proceed(Id id);

 private:
  struct Progress {
    /// The last is the current one, with what is left of it.
    std::vector<Activity> phases;
    bool is_on_storage = false;
  };

  Steerer* steerer_of(Id id) const;
  void enter_phase(Id id);
  /// Returns whether the job has ended.
  bool finish_phase(Id id);
  void steer();

  const std::vector<Job>& jobs_;
  Storage& storage_;
  std::vector<Steerer*> steerers_;
  /// A job of one phase that nothing steers is left to the storage alone.
  std::unordered_map<Id, Progress> progress_;
};

}  // namespace iogate::sim

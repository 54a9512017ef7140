#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "gate/policy/demand.hpp"
#include "gate/queue/answer.hpp"
#include "tools/sim/model/execution.hpp"

namespace iogate::sim {

/// Indices into Workload::jobs, in priority order.
using Queue = std::deque<JobId>;

struct Offer {
  JobId id = 0;
  /// It goes ahead of all jobs that are not boosted.
  bool boosted = false;
};

/// What the modelled scheduler asks before it starts a job.
class Admission {
 public:
  /// One scheduling pass on one cluster.
  struct Pass {
    std::size_t cluster = 0;
    const Queue& gated;
    /// The jobs that need no admission.
    const Queue& others;
    int idle_cores = 0;
  };

  virtual ~Admission() = default;
  /// Whether the job has to be offered before it can start.
  virtual bool gates(const Job& job) const = 0;
  /// The gated jobs that the pass is to try, in order.
  virtual std::vector<Offer> offer(const Pass& pass, Storage& storage) = 0;
  /// The last word on an offered job, whether or not its cores are free.
  virtual Answer ask(JobId /*id*/) { return Answer::kStart; }
  /// The pass has ended at a job for want of cores.
  virtual void left_waiting(const Pass& /*pass*/) {}
  /// Called for every job, gated or not.
  virtual void started(JobId id, Seconds now) = 0;
  /// The earliest started job that had yet to reach the storage has done so.
  virtual void arrived(JobId /*id*/) {}
  virtual void ended(JobId id, Seconds now) = 0;
  /// Called for each cluster once a poll interval. Returns its budget, if it has one.
  virtual std::optional<double> poll(std::size_t cluster, const Observation& seen, Seconds now) = 0;
  /// One for each cluster, if jobs are controlled after their start too.
  virtual std::vector<Steerer*> steerers() { return {}; }
  /// What each cluster's controller would save.
  virtual std::vector<Json> learned() const { return {}; }
};

/// How the oracle uses what it knows.
struct OraclePlan {
  /// It keeps the open streams within this multiple of the optimum of the moment.
  double fill = 1;
  /// Likewise for the readers of a hot file.
  double file_fill = 1;
  bool io_first = true;
};

// The scenario must outlive each of these.
std::unique_ptr<Admission> stock_admission();
/// IO-bound jobs take licences for their weight times their CPUs, from `count` per cluster. Other
/// jobs take one if they read a shared file.
std::unique_ptr<Admission> licence_admission(const Scenario& scenario, double count);
std::unique_ptr<Admission> oracle_admission(const Scenario& scenario, const OraclePlan& plan);
/// Every job starts, and the server lets only `length` copies run, in their order of arrival.
std::unique_ptr<Admission> server_queue_admission(const Scenario& scenario, int length);

/// What a site has besides the gate.
enum class Extra {
  kNone,
  /// The job service, and iogate transfer before every copy.
  kSlots,
  /// The job service, and no tags.
  kMeasuring,
};
/// The shipped gate, controller and job service. They start with what `earlier` has learned.
std::unique_ptr<Admission> gate_admission(const Scenario& scenario, Extra extra,
                                          const Admission* earlier = nullptr);

}  // namespace iogate::sim

#include <unordered_map>
#include <unordered_set>

#include "tools/sim/admission.hpp"

namespace iogate::sim {
namespace {

/// A pass looks this far past jobs that are too heavy, for lighter ones that fit.
constexpr int kMostRefusals = 32;
constexpr int kMostFileRefusals = 2000;

class Stock : public Admission {
 public:
  bool gates(const Job& /*job*/) const override { return false; }
  std::vector<Offer> offer(const Pass& /*pass*/, Storage& /*storage*/) override { return {}; }
  void started(JobId /*id*/, Seconds /*now*/) override {}
  void ended(JobId /*id*/, Seconds /*now*/) override {}
  std::optional<double> poll(std::size_t /*cluster*/, const Observation& /*seen*/,
                             Seconds /*now*/) override {
    return std::nullopt;
  }
};

class ServerQueue final : public Stock, private Steerer {
 public:
  ServerQueue(const Scenario& scenario, int length)
      : clusters_(scenario.cluster.count), length_(length) {}

  std::vector<Steerer*> steerers() override { return {clusters_, this}; }

 private:
  bool enters(JobId id, const Activity& phase, Seconds /*now*/) override {
    if (phase.is_copy()) waiting_.push_back(id);
    return !phase.is_copy();
  }
  void leaves(JobId id, bool /*has_ended*/, Seconds /*now*/) override { served_.erase(id); }
  void act(Execution& execution, Seconds /*now*/) override {
    for (; !waiting_.empty() && std::ssize(served_) < length_; waiting_.pop_front()) {
      served_.insert(waiting_.front());
      execution.proceed(waiting_.front());
    }
  }

  std::size_t clusters_;
  int length_;
  Queue waiting_;
  std::unordered_set<JobId> served_;
};

class Licences final : public Admission {
 public:
  Licences(const Scenario& scenario, double count)
      : scenario_(&scenario), count_(count), taken_(scenario.cluster.count) {}

  bool gates(const Job& job) const override {
    return scenario_->io_bound(job) || job.activity.file != 0;
  }

  std::vector<Offer> offer(const Pass& pass, Storage& /*storage*/) override {
    std::vector<Offer> offers;
    double taken = taken_[pass.cluster];
    int idle = pass.idle_cores;
    int refusals = 0;
    for (const JobId id : pass.gated) {
      if (idle <= 0 || refusals > kMostRefusals) break;
      if (taken + cost(job(id)) > count_ * (1 + 1e-6)) {
        ++refusals;
        continue;
      }
      taken += cost(job(id));
      idle -= job(id).cpus;
      offers.push_back({id});
    }
    return offers;
  }

  void started(JobId id, Seconds /*now*/) override { taken_[job(id).cluster] += cost(job(id)); }
  void ended(JobId id, Seconds /*now*/) override { taken_[job(id).cluster] -= cost(job(id)); }
  std::optional<double> poll(std::size_t /*cluster*/, const Observation& /*seen*/,
                             Seconds /*now*/) override {
    return count_;
  }

 private:
  const Job& job(JobId id) const { return scenario_->workload.jobs[id]; }
  double cost(const Job& job) const {
    if (!gates(job)) return 0;
    return std::min(scenario_->io_bound(job) ? job.slots() : 1, count_);
  }

  const Scenario* scenario_;
  double count_;
  std::vector<double> taken_;
};

/// Sees the true curve, streams and demands, with no lag or noise.
class Oracle final : public Stock {
 public:
  Oracle(const Scenario& scenario, const OraclePlan& plan) : scenario_(&scenario), plan_(plan) {}

  bool gates(const Job& job) const override {
    return job.activity.file != 0 ||
           job.activity.demand() > scenario_->config.settings.cpu_bound * job.cpus;
  }

  std::vector<Offer> offer(const Pass& pass, Storage& storage) override {
    Draft draft = draft_of(storage);
    const double limit = plan_.fill * storage.optimum();
    std::vector<Offer> offers;
    int idle = pass.idle_cores;
    int refusals = 0;
    int file_refusals = 0;
    for (const JobId id : pass.gated) {
      if (idle <= 0 || refusals > kMostRefusals || file_refusals > kMostFileRefusals) break;
      const Job& job = scenario_->workload.jobs[id];
      const bool alone = running_ == 0 && offers.empty();
      if (!alone && draft.streams + first_streams(job.activity) / 2 > limit) {
        ++refusals;
      } else if (file_is_full(job.activity.file, draft, storage)) {
        ++file_refusals;
      } else {
        draft.add(job.activity);
        idle -= job.cpus;
        offers.push_back({id, plan_.io_first});
      }
    }
    return offers;
  }

  void started(JobId id, Seconds /*now*/) override {
    if (!gates(scenario_->workload.jobs[id])) return;
    ++running_;
    starting_.push_back(id);
  }

  void arrived(JobId id) override {
    if (gates(scenario_->workload.jobs[id])) starting_.pop_front();
  }

  void ended(JobId id, Seconds /*now*/) override {
    if (gates(scenario_->workload.jobs[id])) --running_;
  }

 private:
  /// The load once the jobs that have been started or offered reach the storage.
  struct Draft {
    double streams = 0;
    std::unordered_map<std::uint32_t, int> new_readers;

    void add(const Activity& activity) {
      streams += first_streams(activity);
      if (activity.file != 0) ++new_readers[activity.file];
    }
  };

  static double first_streams(const Activity& activity) {
    return activity.file != 0 ? activity.streams : activity.demand();
  }

  Draft draft_of(Storage& storage) const {
    Draft draft{storage.streams(), {}};
    for (const JobId id : starting_) draft.add(scenario_->workload.jobs[id].activity);
    return draft;
  }

  bool file_is_full(std::uint32_t file, Draft& draft, const Storage& storage) const {
    const std::optional<Curve>& curve = storage.spec().file_curve;
    if (file == 0 || !curve) return false;
    const int readers = storage.readers(file) + draft.new_readers[file];
    return readers > 0 && readers + 0.5 > plan_.file_fill * curve->optimum();
  }

  const Scenario* scenario_;
  OraclePlan plan_;
  int running_ = 0;
  Queue starting_;
};

}  // namespace

std::unique_ptr<Admission> stock_admission() { return std::make_unique<Stock>(); }

std::unique_ptr<Admission> licence_admission(const Scenario& scenario, double count) {
  return std::make_unique<Licences>(scenario, count);
}

std::unique_ptr<Admission> server_queue_admission(const Scenario& scenario, int length) {
  return std::make_unique<ServerQueue>(scenario, length);
}

std::unique_ptr<Admission> oracle_admission(const Scenario& scenario, const OraclePlan& plan) {
  return std::make_unique<Oracle>(scenario, plan);
}

}  // namespace iogate::sim

#include <deque>

#include "sim/admission.hpp"
#include "sim/cluster_host.hpp"

namespace iogate::sim {
namespace {

constexpr ResourceId kStorage = 0;

/// One gate and one controller for each cluster.
class GateAdmission final : public Admission {
 public:
  explicit GateAdmission(const Scenario& scenario)
      : scenario_(&scenario), jobs_(scenario.workload.jobs.size()) {
    for (int i = 0; i < scenario.cluster.count; ++i) {
      const std::uint64_t seed = mix(scenario.seed, i);
      hosts_.emplace_back(scenario, jobs_, seed);
      controllers_.push_back(make_controller(scenario.config, kStorage, seed));
    }
  }

  bool gates(const Job& job) const override {
    return job.activity.file != 0 || scenario_->io_bound(job);
  }

  std::vector<Offer> offer(const Pass& pass, Storage& storage) override {
    return hosts_[pass.cluster].offer(pass, storage.now());
  }
  Answer ask(JobId id) override { return host_of(id).ask(id); }
  void left_waiting(const Pass& pass) override { hosts_[pass.cluster].left_waiting(pass); }
  void started(JobId id, Seconds now) override { host_of(id).started(id, now); }
  void ended(JobId id, Seconds now) override { host_of(id).ended(id, now); }

  std::optional<double> poll(std::size_t cluster, const Observation& seen, Seconds now) override {
    ClusterHost& host = hosts_[cluster];
    Signal signal{seen.load, std::nullopt};
    if (const std::unique_ptr<Controller>& controller = controllers_[cluster]) {
      Observation full = seen;
      full.usage = host.gate().usage(kStorage, Time(now));
      const Advice advice = controller->update(full, Time(now));
      signal = {advice.load ? advice.load : seen.load, advice.budget, advice.file_pace};
    }
    host.observe(signal, now);
    return host.gate().resource(kStorage).limits(Time(now)).budget;
  }

 private:
  ClusterHost& host_of(JobId id) { return hosts_[scenario_->workload.jobs[id].cluster]; }

  const Scenario* scenario_;
  std::vector<JobState> jobs_;
  /// A deque, because a host cannot move.
  std::deque<ClusterHost> hosts_;
  std::vector<std::unique_ptr<Controller>> controllers_;
};

}  // namespace

std::unique_ptr<Admission> gate_admission(const Scenario& scenario) {
  return std::make_unique<GateAdmission>(scenario);
}

}  // namespace iogate::sim

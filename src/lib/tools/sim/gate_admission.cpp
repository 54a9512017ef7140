#include <deque>
#include <utility>

#include "monitor/control/room_rules.hpp"
#include "tools/sim/admission.hpp"
#include "tools/sim/cluster_host.hpp"
#include "tools/sim/steered_cluster.hpp"

namespace iogate::sim {
namespace {

constexpr ResourceId kStorage = 0;

/// One gate and one controller for each cluster.
class GateAdmission final : public Admission {
 public:
  GateAdmission(const Scenario& scenario, Extra extra, const GateAdmission* earlier)
      : scenario_(&scenario),
        has_tags_(scenario.has_tags && extra != Extra::kMeasuring),
        jobs_(scenario.workload.jobs.size()) {
    const std::vector<Json> learned = earlier != nullptr ? earlier->learned() : std::vector<Json>();
    for (int i = 0; i < scenario.cluster.count; ++i) {
      const std::uint64_t seed = mix(scenario.seed, i);
      hosts_.emplace_back(scenario, jobs_, seed, has_tags_);
      if (extra != Extra::kNone)
        services_.emplace_back(scenario, extra == Extra::kSlots,
                               earlier != nullptr ? &earlier->services_.at(i) : nullptr);
      rooms_.emplace_back();
      advice_.emplace_back(Time::min(), Advice{});
      controllers_.push_back(make_controller(scenario.config, kStorage));
      if (i < std::ssize(learned)) controllers_.back()->restore(learned[i]);
    }
  }

  bool gates(const Job& job) const override {
    return !has_tags_ || job.activity.file != 0 || scenario_->io_bound(job);
  }

  std::vector<Offer> offer(const Pass& pass, Storage& storage) override {
    if (has_nodes_as_monitor() && services_[pass.cluster].nodes_view().advance(Time(storage.now())))
      poll(pass.cluster, {}, storage.now());
    return hosts_[pass.cluster].offer(pass, storage.now());
  }
  Answer ask(JobId id) override { return host_of(id).ask(id); }
  void left_waiting(const Pass& pass) override { hosts_[pass.cluster].left_waiting(pass); }
  void started(JobId id, Seconds now) override {
    host_of(id).started(id, now);
    tell_monitor(id, now);
  }
  void ended(JobId id, Seconds now) override {
    host_of(id).ended(id, now);
    tell_monitor(id, now);
  }

  std::optional<double> poll(std::size_t cluster, const Observation& by_site,
                             Seconds now) override {
    const Observation seen = has_nodes_as_monitor() ? ask_nodes(cluster, now) : by_site;
    ClusterHost& host = hosts_[cluster];
    const Config& config = scenario_->config;
    const auto steered = services_.empty() ? service::StorageStreams::Figures{}
                                           : services_[cluster].steering().figures().front();
    RoomEvidence evidence{.load = seen.load,
                          .transfers = static_cast<double>(steered.recently_held),
                          .streams = seen.streams,
                          .own_streams = host.usage(kStorage).streams(),
                          .is_felt = seen.felt.has_value()};
    const Time taken = seen.felt ? seen.felt->taken : Time(now);
    auto& [advised_at, advice] = advice_[cluster];
    if (controllers_[cluster] && std::exchange(advised_at, taken) != taken) {
      Observation full = seen;
      steered.add_to(full.usage.emplace(host.usage(kStorage)));
      advice = controllers_[cluster]->update(full, Time(now));
    }
    evidence.advice = advice;
    rooms_[cluster] = next_room(config, kStorage, rooms_[cluster], evidence);
    auto inputs = std::make_shared<Inputs>();
    inputs->readings = {
        {{.name = config.resources[kStorage].name, .room = rooms_[cluster]}, taken}};
    if (!services_.empty()) {
      services_[cluster].steering().update(std::make_shared<const Inputs>(*inputs), Time(now),
                                           WallTime(now));
      services_[cluster].publish(*inputs, now);
    }
    host.update(std::move(inputs), now);
    return host.gate().resource(kStorage).limits(Time(now)).budget;
  }

  std::vector<Steerer*> steerers() override {
    std::vector<Steerer*> all;
    for (SteeredCluster& service : services_) all.push_back(&service);
    return all;
  }

  std::vector<Json> learned() const override {
    std::vector<Json> all;
    for (const std::unique_ptr<Controller>& controller : controllers_) {
      if (controller) all.push_back(controller->save());
    }
    return all;
  }

 private:
  ClusterHost& host_of(JobId id) { return hosts_[scenario_->workload.jobs[id].cluster]; }

  bool has_nodes_as_monitor() const {
    return scenario_->config.resources[kStorage].monitor.nodes == NodesRole::kMonitor;
  }

  Observation ask_nodes(std::size_t cluster, Seconds now) {
    slowdown::NodesView& view = services_[cluster].nodes_view();
    view.advance(Time(now));
    const slowdown::Felt felt = view.reading(scenario_->config, kStorage);
    return {felt.load(), felt.bytes_per_second, felt.streams, {}, felt};
  }

  void tell_monitor(JobId id, Seconds now) {
    if (!has_tags_)
      services_.at(scenario_->workload.jobs[id].cluster).note(host_of(id).run_of(id), now);
  }

  const Scenario* scenario_;
  bool has_tags_;
  std::vector<JobState> jobs_;
  /// A deque, because a host cannot move.
  std::deque<ClusterHost> hosts_;
  std::deque<SteeredCluster> services_;
  std::vector<Room> rooms_;
  /// The time of the last reading that each controller was given, and its answer.
  std::vector<std::pair<Time, Advice>> advice_;
  std::vector<std::unique_ptr<Controller>> controllers_;
};

}  // namespace

std::unique_ptr<Admission> gate_admission(const Scenario& scenario, Extra extra,
                                          const Admission* earlier) {
  return std::make_unique<GateAdmission>(scenario, extra,
                                         dynamic_cast<const GateAdmission*>(earlier));
}

}  // namespace iogate::sim

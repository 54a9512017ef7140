#include "tools/sim/steered_cluster.hpp"

#include <cmath>

#include "common/service/pause_limits.hpp"

namespace iogate::sim {
namespace {

using Id = Storage::Id;

/// The usual time from the service's question to the gate's answer.
constexpr Seconds kAnswerTime{0.3};

constexpr double kRequestBytes = 100e3;

/// The first VO's streams have the storage's own rate, and each later one's a third of that before.
double speed_of(const Scenario& scenario, Id id) {
  return scenario.storage.stream_rate *
         Random(mix(scenario.seed, id)).factor(scenario.speed_spread) /
         std::pow(3, scenario.workload.jobs[id].vo % 3);
}

// Each job has two connections.
service::ClientId step_of(Id id) { return 2 * id; }
service::ClientId transfer_of(Id id) { return 2 * id + 1; }

}  // namespace

SteeredCluster::SteeredCluster(const Scenario& scenario, bool uses_slots,
                               const SteeredCluster* earlier)
    : scenario_(scenario),
      uses_slots_(uses_slots),
      pace_(service::report_pace(scenario.config)),
      random_(scenario.seed) {
  steering_.configure(std::make_shared<const Config>(scenario.config), {}, Time());
  nodes_view_.configure(scenario.config);
  if (earlier == nullptr) return;
  for (const auto& [name, saved] : earlier->nodes_view_.save()) nodes_view_.restore(name, saved);
  books_ = earlier->books_;
  epoch_ = earlier->epoch_ + std::chrono::weeks(1);
  books_.learn(scenario.config, epoch_);
  books_.runs.advance(epoch_);
}

void SteeredCluster::note(Run run, Seconds now) {
  run.started += epoch_.time_since_epoch();
  if (run.ended) run.ended = epoch_ + now;
  books_.runs.take(run, epoch_ + now);
}

void SteeredCluster::publish(Inputs& inputs, Seconds now) {
  LiveJobs live = steering_.live_jobs(Time(now), epoch_ + now);
  // The jobs of one VO are one user's class.
  for (LiveJobs::Job& job : live.jobs) job.uid = scenario_.workload.jobs[job.id].vo;
  inputs.costs = books_.conclude(live, scenario_.config);
  books_.runs.take_unsaved(true);
  inputs.measurements = std::make_shared<const Inputs::Measurements>(
      Inputs::Measurements{std::move(live), Time(now)});
}

SteeredCluster::Node& SteeredCluster::node_at(Id id, Seconds now) {
  Node& node = nodes_.at(id);
  const Seconds passed = now - std::exchange(node.counted_until, now);
  const Storage::Totals before = std::exchange(node.mark, storage_->totals_of(node.phase));
  if (node.is_paused || node.streams == 0) return node;
  const double waited = node.mark.waited - before.waited;
  node.stream_seconds += waited;
  node.wait_seconds += std::min(waited, passed.count());
  node.bytes += (node.mark.served - before.served) * node.bytes_per_second;
  return node;
}

/// While a brake is engaged, the node's next sample notices the change and reports it.
void SteeredCluster::set_streams(Id id, double streams, Seconds now) {
  node_at(id, now).streams = streams;
  if (steering_.braking().storage.empty()) return;
  reports_.emplace(now + random_.uniform() * service::braking_sample_gap(pace_.interval), id);
}

bool SteeredCluster::enters(Id id, const Activity& phase, Seconds now) {
  if (nodes_.try_emplace(id, Node{now, now, now, speed_of(scenario_, id)}).second)
    reports_.emplace(now, id);
  Node& node = node_at(id, now);
  node.phase = phase;
  node.mark = storage_->totals_of(phase);
  if (!uses_slots_ || !phase.is_copy()) {
    set_streams(id, phase.demand(), now);
    return true;
  }
  const Job& job = scenario_.workload.jobs[id];
  node.transfer = {.file_path = phase.file != 0 ? '/' + std::to_string(phase.file) : "",
                   .streams = static_cast<int>(std::ceil(phase.streams)),
                   .job = id,
                   .account = scenario_.workload.vos[job.vo]};
  node.streams_if_granted = phase.demand();
  steering_.transfer(transfer_of(id), {job.user}, *node.transfer, Time(now));
  return false;
}

void SteeredCluster::leaves(Id id, bool has_ended, Seconds now) {
  set_streams(id, 0, now);
  if (std::exchange(nodes_.at(id).transfer, std::nullopt))
    steering_.leave(transfer_of(id), Time(now));
  if (!has_ended) return;
  report(id, true, now);
  nodes_.erase(id);
}

void SteeredCluster::report(Id id, bool last, Seconds now) {
  Node& node = node_at(id, now);
  const std::uint32_t user = scenario_.workload.jobs[id].user;
  node.reported_bytes += std::exchange(node.bytes, 0) * random_.factor(scenario_.sensor.noise);
  const service::Traffic traffic{scenario_.config.resources.front().name,
                                 node.reported_bytes,
                                 0,
                                 node.stream_seconds,
                                 node.wait_seconds,
                                 node.streams,
                                 node.reported_bytes / kRequestBytes};
  const service::StepUsage usage{id,   service::kBatchStep, user,      "",
                                 last, now - node.began,    {traffic}, true};
  steering_.report(step_of(id), usage, Time(now));
  nodes_view_.add(books_.runs.take(usage, pace_.interval, epoch_ + now), Time(now));
  if (now < node.report_at) return;
  node.report_at = now + pace_.gap_at(usage.wall);
  reports_.emplace(node.report_at, id);
}

/// No modelled job has a time limit.
void SteeredCluster::answer_for_gate(Seconds now) {
  answer_at_ = now + kAnswerTime;
  std::vector<Allowance> allowances;
  for (const Delay& delay : steering_.delays(Time(now))) {
    const LostTime recorded = delay.run != 0 ? delay.lost : LostTime{};
    allowances.push_back({.job = delay.job, .uid = delay.uid, .lost = recorded});
  }
  steering_.allow(allowances, Time(now));
}

void SteeredCluster::obey(Execution& execution, service::ClientId client,
                          const service::Message& message, Seconds now) {
  const Id id = client / 2;
  if (!nodes_.contains(id)) return;
  Node& node = node_at(id, now);
  if (const auto* order = std::get_if<service::Pause>(&message)) {
    const bool pauses = order->length > Seconds(0) && node.streams >= service::kMovingStreams;
    if (std::exchange(node.is_paused, pauses) == pauses) return;
    return pauses ? execution.pause(id) : execution.proceed(id);
  }
  const auto* turn = std::get_if<service::Turn>(&message);
  if (turn == nullptr || !turn->granted || !node.transfer) return;
  set_streams(id, node.streams_if_granted, now);
  execution.proceed(id);
}

void SteeredCluster::act(Execution& execution, Seconds now) {
  while (!reports_.empty() && reports_.begin()->first <= now) {
    const Id id = reports_.extract(reports_.begin()).value().second;
    if (nodes_.contains(id)) report(id, false, now);
  }
  if (now >= answer_at_) answer_for_gate(now);
  const service::Steering::Decisions decisions = steering_.decide(Time(now), WallTime(now));
  for (const auto& [client, message] : decisions.messages) obey(execution, client, message, now);
  if (!decisions.braking) return;
  for (const auto& [id, node] : nodes_) reports_.emplace(now, id);
}

Seconds SteeredCluster::due() const {
  const Seconds service = steering_.due().time_since_epoch();
  return reports_.empty() ? service : std::min(service, reports_.begin()->first);
}

}  // namespace iogate::sim

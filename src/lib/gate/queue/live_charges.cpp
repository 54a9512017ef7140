#include "gate/queue/live_charges.hpp"

#include <cmath>

namespace iogate {
namespace {

/// In poll intervals. A reader that pauses for a few readings must keep most of its slots.
constexpr double kHalfLife = 10;
/// The brake catches a reader that comes back, so its slots need not wait for it.
constexpr double kBrakedHalfLife = 0.5;
/// Charges move in steps, so that four streams that are measured as 1.01 fit four slots.
constexpr double kChargeStep = 0.05;

}  // namespace

void LiveCharges::follow(const JobView& job, Time started_at, Classification started) {
  Demand demand = std::move(started.demand);
  if (const Demand* charged = gate_.charge_of(job.id)) {
    demand = *charged;
  } else {
    // It started free of charge, whatever its kind has come to cost since.
    demand.claims.clear();
    demand.opening = {};
  }
  demand.files.clear();
  std::erase_if(demand.claims, [&](Claim claim) { return !claim.applies(demand.storage); });
  std::vector<Level> levels;
  for (Claim& claim : demand.claims) {
    claim.replica = false;
    const ResourceConfig& resource = config_.resources[claim.resource];
    if (resource.is_storage() || resource.metadata_of)
      levels.push_back({claim.resource, claim.slots});
  }
  jobs_.emplace(job.id, Job{.started = std::move(demand),
                            .started_at = started_at,
                            .time_limit = job.time_limit,
                            .cpus = static_cast<double>(job.cpus),
                            .least_weight = started.least_weight,
                            .may_be_paused = started.brake.value_or(true),
                            .levels = std::move(levels)});
}

void LiveCharges::measure(const LiveJobs::Job& measured, Time taken_at) {
  Job& job = jobs_.at(measured.id);
  if (!measured.measured && measured.uid != job.started.user) return;
  const Seconds passed = std::max(taken_at - job.measured_at.value_or(taken_at), Seconds(0));
  job.measured_at = taken_at;
  job.has_node_reports = measured.measured.has_value();
  for (const LiveJobs::Use& use : measured.uses) {
    for (const ResourceId id :
         {use.resource, charged_resource(config_, use.resource, job.started.storage)}) {
      if (std::ranges::count(job.levels, id, &Level::resource) == 0) job.levels.push_back({id});
    }
  }
  for (Level& level : job.levels) update(job, level, measured, passed);
  gate_.recharge(measured.id, charge_for(job), job.started_at, job.time_limit);
  if (measured.is_done_reading) gate_.end_opening(measured.id);
}

void LiveCharges::update(Job& job, Level& level, const LiveJobs::Job& measured,
                         Seconds passed) const {
  const Seconds interval = config_.poll_interval;
  const Seconds age = std::max(job.measured_at.value() - job.started_at, interval);
  level.latest = level.slots = 0;
  for (const LiveJobs::Use& use : measured.uses) {
    if (charged_resource(config_, use.resource, job.started.storage) == level.resource)
      level.latest += use.streams;
    if (use.resource != level.resource) continue;
    // What it was charged at its start was for these transfers.
    if (level.mean_slots == 0 && use.slot_seconds > 0) level.recent = 0;
    level.slots = use.slots;
    level.mean_slots = use.slot_seconds / age.count();
  }
  // The gate counts an opening by its own clock, since reports are up to an interval late.
  const Opening& opening = job.started.opening;
  if (level.resource == opening.resource && measured.measured < Seconds(opening.seconds) + interval)
    level.latest = std::max(level.latest - opening.streams, 0.0);
  if (measured.is_done_reading) level.recent = level.latest = 0;
  const bool is_braked =
      measured.can_be_paused && job.may_be_paused && config_.resources[level.resource].brake;
  const double kept = std::exp2(-passed / ((is_braked ? kBrakedHalfLife : kHalfLife) * interval));
  level.recent = level.latest + std::max(level.recent - level.latest, 0.0) * kept;
}

bool LiveCharges::is_seen(ResourceId id) const {
  return !config_.resources[config_.resources[id].metadata_of.value_or(id)].traffic.empty();
}

Demand LiveCharges::charge_for(const Job& job) const {
  Demand demand = job.started;
  double on_storage = 0;
  for (const Level& level : job.levels) {
    auto claim = std::ranges::find(demand.claims, level.resource, &Claim::resource);
    if (claim == demand.claims.end()) claim = demand.claims.insert(claim, {level.resource});
    const double streams = std::round(level.recent / kChargeStep) * kChargeStep;
    // Where the nodes may miss traffic, the job's first charge stands, as far as its transfers do
    // not account for it.
    const double first =
        job.has_node_reports && is_seen(level.resource) ? 0 : claim->slots - level.mean_slots;
    const double slots = std::max(streams, first) + level.slots / kTransfersPerSlot;
    if (streams > first || first <= 0) claim->io_bound = !fits(slots, kNegligibleStreams);
    claim->slots = static_cast<float>(slots);
    if (config_.resources[level.resource].is_storage()) on_storage += slots;
  }

  // IOStreams limits how many such jobs run, so a job keeps it while it computes.
  const double least = std::max<double>(job.least_weight * job.cpus, demand.io_streams);
  if (least > 0 && demand.storage != kNoResource) {
    const bool io_bound = demand.io_streams > 0 || is_io_bound(config_.settings, job.least_weight);
    add_claim(demand.claims, {demand.storage, io_bound, false,
                              static_cast<float>(std::max(least - on_storage, 0.0))});
  }
  demand.weight = static_cast<float>(std::min(std::max(on_storage, least) / job.cpus, 1.0));
  return demand;
}

std::optional<std::vector<Claim>> LiveCharges::streams_of(JobId id) const {
  const auto found = jobs_.find(id);
  if (found == jobs_.end() || !found->second.has_node_reports) return std::nullopt;
  std::vector<Claim> streams;
  for (const Level& level : found->second.levels) {
    if (!is_seen(level.resource)) return std::nullopt;
    streams.push_back({.resource = level.resource,
                       .slots = static_cast<float>(std::max(level.latest, level.mean_slots))});
  }
  return streams;
}

std::vector<JobId> LiveCharges::unmeasured(Time now) const {
  std::vector<JobId> ids;
  for (const auto& [id, job] : jobs_) {
    if (job.measured_at.value_or(now) + config_.stale_after < now) ids.push_back(id);
  }
  return ids;
}

void LiveCharges::revert(JobId id) {
  const auto entry = jobs_.extract(id);
  if (entry.empty()) return;
  const Job& job = entry.mapped();
  gate_.recharge(id, job.started, job.started_at, job.time_limit);
}

}  // namespace iogate

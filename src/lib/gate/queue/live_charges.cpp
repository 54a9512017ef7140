#include "gate/queue/live_charges.hpp"

#include <cmath>

namespace iogate {
namespace {

/// In poll intervals. A reader that pauses for a few readings must keep most of its slots.
constexpr double kHalfLife = 10;
/// The brake catches a reader that comes back, so its slots need not wait for it.
constexpr double kBrakedHalfLife = 0.5;
/// For each slot one transfer runs and one waits. The queue then outlasts the delay of the next
/// start, and yet few CPUs stand idle in it.
constexpr double kTransfersPerSlot = 2;
/// In poll intervals. An array's wave can end all at once, before anything is learned from it.
constexpr double kEstimateLife = 60;
/// Charges move in steps, so that four streams that are measured as 1.01 fit four slots.
constexpr double kChargeStep = 0.05;

}  // namespace

void LiveCharges::follow(const JobView& job, Time started_at, Classification started) {
  Demand demand = std::move(started.demand);
  if (const Demand* charged = gate_.charge_of(job.id)) demand = *charged;
  demand.files.clear();
  std::erase_if(demand.claims, [&](Claim claim) { return !claim.applies(demand.storage); });
  std::vector<Level> levels;
  for (Claim& claim : demand.claims) {
    claim.replica = false;
    if (config_.resources[claim.resource].is_storage())
      levels.push_back({claim.resource, claim.slots});
  }
  jobs_.emplace(job.id,
                Job{std::move(demand), started_at, job.time_limit, started.kind,
                    job.first_id != job.id ? job.first_id : 0, static_cast<double>(job.cpus),
                    started.least_weight, started.brake.value_or(true), std::move(levels)});
}

/// Nodes give the default SE the traffic that no Mount or Hosts names. The job knows better.
ResourceId LiveCharges::charged_storage(const Job& job, ResourceId measured) const {
  const ResourceId own = job.started.storage;
  const bool is_guess = config_.resources[measured].traffic.empty();
  return is_guess && own != kNoResource && config_.resources[own].traffic.empty() ? own : measured;
}

void LiveCharges::measure(const LiveJobs::Job& measured, Time taken_at) {
  Job& job = jobs_.at(measured.id);
  if (!measured.measured && measured.uid != job.started.user) return;
  const Seconds passed = std::max(taken_at - job.measured_at.value_or(taken_at), Seconds(0));
  job.measured_at = taken_at;
  job.observed += passed;
  job.has_node_reports = measured.measured.has_value();
  for (const LiveJobs::Use& use : measured.uses) {
    for (const ResourceId storage : {use.storage, charged_storage(job, use.storage)}) {
      if (std::ranges::count(job.levels, storage, &Level::storage) == 0)
        job.levels.push_back({storage});
    }
  }
  std::vector<Siblings::Use> shown;
  for (Level& level : job.levels) {
    update(job, level, measured, passed);
    // A job that has copied its input and now computes still shows that its siblings will copy.
    const double mean = job.observed > Seconds(0) ? level.stream_seconds / job.observed.count() : 0;
    const double in_slots = std::max(level.slots, level.mean_slots) / kTransfersPerSlot;
    shown.push_back({level.storage, (std::max(level.recent, mean) + in_slots) / job.cpus});
  }
  siblings_.add(job.array, job.kind, shown);
  gate_.recharge(measured.id, charge_for(job), job.started_at, job.time_limit);
}

void LiveCharges::update(Job& job, Level& level, const LiveJobs::Job& measured,
                         Seconds passed) const {
  const Seconds interval = config_.poll_interval;
  const Seconds age = std::max(job.measured_at.value() - job.started_at, interval);
  double streams = 0;
  level.slots = 0;
  for (const LiveJobs::Use& use : measured.uses) {
    if (charged_storage(job, use.storage) == level.storage) streams += use.streams;
    if (use.storage != level.storage) continue;
    // What it was charged at its start was for these transfers.
    if (level.mean_slots == 0 && use.slot_seconds > 0) level.recent = 0;
    level.slots = use.slots;
    level.mean_slots = use.slot_seconds / age.count();
  }
  const bool is_braked =
      measured.can_be_paused && job.may_be_paused && config_.resources[level.storage].brake;
  const double kept = std::exp2(-passed / ((is_braked ? kBrakedHalfLife : kHalfLife) * interval));
  level.recent = streams + std::max(level.recent - streams, 0.0) * kept;
  level.stream_seconds += streams * passed.count();
}

Demand LiveCharges::charge_for(const Job& job) const {
  Demand demand = job.started;
  for (const Level& level : job.levels) {
    auto claim = std::ranges::find(demand.claims, level.storage, &Claim::resource);
    if (claim == demand.claims.end()) claim = demand.claims.insert(claim, {level.storage});
    double streams = std::round(level.recent / kChargeStep) * kChargeStep;
    // Without Mount or Hosts, the SE may have traffic that the nodes cannot see. The job's first
    // charge then stands, as far as its transfers do not account for it.
    if (!job.has_node_reports || config_.resources[level.storage].traffic.empty())
      streams = std::max(streams, claim->slots - level.mean_slots);
    claim->slots = static_cast<float>(streams + level.slots / kTransfersPerSlot);
  }
  const auto is_storage = [this](Claim claim) {
    return config_.resources[claim.resource].is_storage();
  };
  double total = 0;
  for (const Claim& claim : demand.claims) total += is_storage(claim) ? claim.slots : 0;
  // IOStreams limits how many such jobs run, so a job keeps it while it computes.
  const double least = std::max<double>(job.least_weight * job.cpus, demand.io_streams);
  const double lacking = std::max(least - total, 0.0);
  if (lacking > 0 && demand.storage != kNoResource) {
    add_claim(demand.claims, {demand.storage, false, false, static_cast<float>(lacking)});
  }
  const double weight = (total + lacking) / job.cpus;
  demand.weight = static_cast<float>(std::min(weight, 1.0));
  for (Claim& claim : demand.claims) {
    if (is_storage(claim))
      claim.io_bound =
          claim.slots > 0 && (demand.io_streams > 0 || is_io_bound(config_.settings, weight));
  }
  return demand;
}

void LiveCharges::conclude(Time now) {
  siblings_.conclude(now, kEstimateLife * config_.poll_interval);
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

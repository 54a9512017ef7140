#include "gate/queue/queue_state.hpp"

namespace iogate {
namespace {

Outcome outcome_of(const JobView& job, const Config& config, ResourceId storage) {
  if (job.phase == JobView::Phase::kSucceeded) return Outcome::kSucceeded;
  if (storage == kNoResource || job.exit_code == 0) return Outcome::kOther;
  const std::vector<int>& codes = config.resources[storage].control.failure_codes;
  const bool listed = std::count(codes.begin(), codes.end(), job.exit_code) > 0;
  return listed ? Outcome::kStorageFailed : Outcome::kOther;
}

}  // namespace

QueueState::QueueState(const Config& configuration, Mode working_mode, Host& scheduler,
                       std::uint64_t seed)
    : config(configuration),
      mode(working_mode),
      host(scheduler),
      gate(configuration, seed),
      inputs(configuration) {}

Classification QueueState::weigh(JobId id) {
  const Time began = host.now();
  Classification job = host.weigh(id);
  weighing_time += host.now() - began;
  ++weighings;
  return job;
}

QueueState::Entry* QueueState::entry_for(const JobView& job) {
  if (job.fingerprint == 0 || mode == Mode::kOff) return nullptr;
  const auto [found, is_new] = entries.try_emplace(job.id);
  Entry& entry = found->second;
  // An earlier engine has held it, for all that is known since it became eligible.
  if (is_new && job.is_held()) entry.held_since = moment().steady(job.since);
  entry.sweep = sweep;
  const bool is_same = entry.fingerprint == job.fingerprint && entry.cpus == job.cpus;
  if (is_same && entry.cost_stamp == cost_stamp(entry)) return &entry;

  const Seconds earlier_time = weighing_time;
  Classification weighed = weigh(job.id);
  // Costs can keep changing, so this is part of a sweep's cost.
  if (is_same) weighing_time = earlier_time;
  entry.array = array_key(weighed.demand.user, job.first_id);
  entry.kind = weighed.kind ? cost_key(*weighed.kind) : 0;
  entry.cost_stamp = cost_stamp(entry);
  entry.demand = std::make_shared<const Demand>(std::move(weighed.demand));
  // The scheduler may adjust a job's CPUs as it tries to start it, and the ticket outlasts that.
  if (entry.fingerprint != job.fingerprint) {
    entry.quota = 0;
    entry.verdict = {};
  }
  entry.fingerprint = job.fingerprint;
  entry.cpus = job.cpus;
  return &entry;
}

std::uint64_t QueueState::cost_stamp(const Entry& entry) const {
  const Costs* costs = inputs.costs().get();
  return costs != nullptr ? costs->stamp(entry.array, entry.kind) : 0;
}

bool QueueState::is_released_by_admin(const JobView& job) const {
  return job.since && inputs.overrides().releases(job.first_id, *job.since);
}

bool QueueState::is_deadlocked(const JobView& job, const Demand& demand, const Moment& at) const {
  return demand.storage != kNoResource &&
         at.steady(job.since) + config.settings.max_wait <= at.now &&
         gate.judge(at.now).is_deadlocked(demand.storage);
}

bool QueueState::finish(const JobView& job, Time now) {
  const std::optional<std::vector<Claim>> streams = live_charges.streams_of(job.id);
  // An end gives back the pacing that the start took, whatever was measured since.
  live_charges.revert(job.id);
  gate.scouts().end(job.id, now);
  const Demand* charge = gate.charge_of(job.id);
  if (charge == nullptr) return false;
  gate.finish(job.id, outcome_of(job, config, charge->storage), now, streams);
  host.note_ended(job.id);
  return true;
}

}  // namespace iogate

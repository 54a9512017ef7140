#include "policy/gate.hpp"

#include <numeric>

#include "util/hash.hpp"

namespace iogate {
namespace {
/// Overdue jobs leave a busy resource this many times per iogate_max_wait.
constexpr double kTricklesPerWait = 10;
}  // namespace

Gate::Gate(const Config& config, std::uint64_t seed)
    : config_(&config),
      seed_(seed),
      files_(config.settings),
      contended_(config.resources.size()),
      tallies_(config.resources.size()) {
  ledger_.accounts.resize(config.resources.size());
  for (ResourceId id = 0; id < config.resources.size(); ++id) {
    resources_.emplace_back(config, id);
    ledger_.accounts[id].used_by_vo.resize(config.vos.size());
    tallies_[id].vos.resize(config.vos.size());
  }
}

void Gate::observe(ResourceId id, const Signal& signal, Time taken_at) {
  resources_.at(id).observe(signal, taken_at);
}

void Gate::set_override(ResourceId id, const Override& order) {
  resources_.at(id).set_override(order);
}

Time Gate::plan(std::span<Waiting> queue, Time now) {
  files_.expire(now);
  std::erase_if(ledger_.bursts, [&](const auto& entry) {
    return entry.second.updated + config_->settings.same_file_window < now;
  });
  const Judge real = judge(now);
  Planner planner(real, mix(seed_, starts_));
  planner.plan(queue);
  contended_ = planner.contended();

  for (Tally& tally : tallies_) {
    tally.held.fill(0);
    for (VoTally& vo : tally.vos) vo.held = 0;
  }
  Time retry_at = planner.retry_at();
  for (const Waiting& job : queue) {
    if (job.standing == Standing::kPassive) continue;
    if (job.verdict.admitted()) {
      if (!job.rest.admitted()) count_held(*job.demand, job.rest, job.tasks - job.quota);
      continue;
    }
    count_held(*job.demand, job.verdict, job.tasks);
    const Time turn = std::max(job.since + config_->settings.max_wait,
                               ledger_.accounts[job.verdict.resource].next_trickle);
    if (turn > now) retry_at = std::min(retry_at, turn);
  }
  return retry_at;
}

void Gate::count_held(const Demand& demand, const Verdict& verdict, std::uint32_t tasks) {
  Tally& tally = tallies_[verdict.resource];
  tally.held[static_cast<std::size_t>(verdict.cause)] += static_cast<int>(tasks);
  tally.vos[demand.vo].held += static_cast<int>(tasks);
}

Verdict Gate::admit(const Demand& demand, const Verdict* ticket, Time now) const {
  Judge rules = judge(now);
  if (ticket != nullptr) return rules.decide(demand, ticket->resource, ticket->overdue);
  rules.lines = &contended_;
  return rules.choose(demand, false, mix(seed_, starts_));
}

ResourceId Gate::start(JobId id, const Demand& demand, const Verdict& verdict, Seconds waited,
                       Time now) {
  const ResourceId storage = verdict.admitted() ? verdict.resource : demand.storage;
  ++starts_;
  charge(id, Posting::kStart, demand, storage, now);
  if (!verdict.admitted()) ++tallies_[verdict.resource].counters.would_hold;
  for (const Claim& claim : demand.claims) {
    if (!claim.io_bound || !claim.applies(storage)) continue;
    Tally& tally = tallies_[claim.resource];
    ++tally.counters.started;
    ++tally.vos[demand.vo].started;
    tally.vos[demand.vo].waited += waited;
    if (!verdict.overdue) continue;
    ledger_.accounts[claim.resource].next_trickle =
        now +
        std::max<Seconds>(config_->poll_interval, config_->settings.max_wait / kTricklesPerWait);
  }
  return storage;
}

void Gate::restore(JobId id, const Demand& demand, Time started_at) {
  charge(id, Posting::kRestore, demand, demand.storage, started_at);
}

void Gate::charge(JobId id, Posting posting, const Demand& demand, ResourceId storage, Time at) {
  finish(id, Outcome::kOther, at);
  Running& job = running_[id] = {demand, {}};
  job.demand.storage = storage;
  post(ledger_, posting, demand, storage, resources_, config_->settings, at);
  for (const FileUse& file : demand.files) {
    const ResourceId holder = file.storage_given(storage);
    const std::uint64_t file_id = FilePacer::id_of(file.key, holder);
    const Limits& limits = resources_[holder].limits(at);
    const FilePacer::Record* record =
        files_.start(file_id, leader_time(*config_, holder), limits.file_rate, at);
    if (record == nullptr) continue;
    job.files.push_back(file_id);
    const bool spaced = config_->resources[holder].same_file == SameFile::kPace;
    if (spaced && record->spacing.spent + 1 > limits.file_burst)
      ++tallies_[holder].counters.file_paced;
  }
}

void Gate::finish(JobId id, Outcome outcome, Time now) {
  const auto entry = running_.extract(id);
  if (entry.empty()) return;
  const Demand& demand = entry.mapped().demand;
  post(ledger_, Posting::kEnd, demand, demand.storage, resources_, config_->settings, now);
  for (const std::uint64_t file : entry.mapped().files) {
    files_.finish(file, outcome == Outcome::kSucceeded, now);
  }
  for (const Claim& claim : demand.claims) {
    if (!claim.io_bound || !claim.applies(demand.storage)) continue;
    Usage& counters = tallies_[claim.resource].counters;
    if (outcome == Outcome::kSucceeded) ++counters.completed;
    if (outcome == Outcome::kStorageFailed && claim.resource == demand.storage) ++counters.failed;
  }
}

Usage Gate::usage(ResourceId id, Time now) const {
  const Tally& tally = tallies_.at(id);
  Usage usage = tally.counters;
  usage.slots = resources_[id].limits(now).budget;
  usage.slots_used = ledger_.accounts[id].used;
  usage.running = ledger_.accounts[id].running;
  usage.held = std::accumulate(tally.held.begin(), tally.held.end(), 0);
  for (const Cause cause : {Cause::kBudget, Cause::kPace, Cause::kQueue, Cause::kShare}) {
    usage.held_for_budget += tally.held[static_cast<std::size_t>(cause)];
  }
  return usage;
}

}  // namespace iogate

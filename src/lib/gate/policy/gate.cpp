#include "gate/policy/gate.hpp"
#include <utility>

#include "common/service/report_pace.hpp"

namespace iogate {
namespace {
/// What is left of the longest job time after each job that ends, so it covers the last ten or so.
constexpr double kJobTimeFade = 0.9;

float slots_in(const std::vector<Claim>& claims, ResourceId resource) {
  const auto found = std::ranges::find(claims, resource, &Claim::resource);
  return found != claims.end() ? found->slots : 0;
}
}  // namespace

Gate::Gate(const Config& config, std::uint64_t seed)
    : config_(&config),
      seed_(seed),
      resources_(resources_of(config)),
      files_(config),
      scouts_(service::report_interval(config)),
      activity_(config.resources.size()) {
  const std::size_t count = config.resources.size();
  ledger_.accounts.resize(count);
  plan_.rooms.resize(count);
  plan_.held.resize(count);
  plan_.levels.resize(count);
  for (ResourceId id = 0; id < count; ++id) {
    ledger_.accounts[id].used_by_vo.resize(config.vos.size());
    activity_[id].vos.resize(config.vos.size());
  }
}

bool Gate::update(AppliedInputs& applied, std::shared_ptr<const Inputs> inputs, WallTime wall) {
  if (!applied.apply(std::move(inputs), resources_, wall)) return false;
  for (ResourceId id = 0; id < resources_.size(); ++id) {
    if (const Inputs::Reading* reading = applied.reading(id))
      forget_seen_streams(id, reading->taken_at);
  }
  return true;
}

void Gate::observe(ResourceId id, const Room& room, Time taken_at) {
  resources_.at(id).observe(room, taken_at);
  forget_seen_streams(id, taken_at);
}

void Gate::forget_seen_streams(ResourceId id, Time taken_at) {
  const std::optional<Occupancy>& occupancy = resources_[id].limits(taken_at).occupancy;
  UnseenStreams& unseen = activity_[id].unseen;
  unseen.seen_until(occupancy ? taken_at - occupancy->lag : Time::max());
  ledger_.accounts[id].unseen = unseen.total();
}

bool Gate::counts_streams(ResourceId id, Time now) const {
  return config_->resources[id].counts_streams() && resources_[id].limits(now).occupancy;
}

void Gate::set_override(ResourceId id, const Override& order) {
  resources_.at(id).set_override(order);
}

void Gate::adopt(Plan plan, Time now) {
  plan_ = std::move(plan);
  for (ResourceId id = 0; id < resources_.size(); ++id)
    ledger_.accounts[id].tenants.set_levels(plan_.levels[id]);
  files_.expire(now);
  std::erase_if(ledger_.bursts, [&](const auto& entry) {
    return entry.second.updated + config_->settings.same_file_window < now;
  });
}

void Gate::note_start(JobId id, const Rank& rank, std::uint32_t pool) {
  plan_.firsts.erase(id);
  for (auto& [first_id, first] : plan_.firsts) {
    if (first.pool == pool && !first.is_wide && first.rank.is_before(rank))
      first.wait.was_overtaken();
  }
}

Verdict Gate::admit(const Demand& demand, const Verdict* ticket, Time now, WallTime ends) const {
  Judge rules = judge(now);
  if (ticket != nullptr) {
    return rules.decide(
        {.demand = demand, .overdue = ticket->overdue, .kept = ticket->kept, .ends = ends},
        ticket->resource);
  }
  rules.rooms = &plan_.rooms;
  return rules.choose({.demand = demand, .ends = ends}, dice());
}

std::string Gate::limit_behind(const Verdict& refusal, const Demand& demand, Time now) const {
  if (!refusal.waits_for(Cause::Kind::kLimit)) return {};
  for (const PartyLimit& limit : resources_[refusal.resource].limits(now).orders.limits) {
    if (limit.covers(demand.user, demand.account) &&
        static_cast<float>(limit.slots) == refusal.limit)
      return describe(limit);
  }
  return {};
}

ResourceId Gate::start(const Start& job, const Demand& demand, Time now) {
  const Verdict& verdict = job.verdict;
  Demand placed = demand;
  if (verdict.admitted()) {
    placed.storage = verdict.resource;
  } else if (verdict.resource != kNoResource) {
    ++activity_[verdict.resource].counters.would_hold;
  }
  const ResourceId storage = placed.storage;
  ++starts_;
  charge(job.id, Posting::kStart, std::move(placed), now, job.time_limit);
  count_starts(running_.at(job.id));
  for (const Claim& claim : demand.claims) {
    if (!claim.binds(storage)) continue;
    Activity& activity = activity_[claim.resource];
    activity.vos[demand.vo].waited += job.waited;
    if (counts_streams(claim.resource, now)) activity.unseen.start(demand.streams(claim), now);
    ledger_.accounts[claim.resource].unseen = activity.unseen.total();
    if (verdict.overdue) {
      ledger_.accounts[claim.resource].next_overdue = now + overdue_interval(*config_);
    }
  }
  return storage;
}

void Gate::restore(JobId id, const Demand& demand, Time started_at, Seconds time_limit) {
  charge(id, Posting::kRestore, demand, started_at, time_limit);
  Running& job = running_.at(id);
  for (const Claim& claim : demand.claims) {
    if (claim.binds(demand.storage)) job.counted_on.push_back(claim.resource);
  }
}

void Gate::count_starts(Running& job) {
  for (const Claim& claim : job.demand.claims) {
    if (!claim.binds(job.demand.storage) || std::ranges::count(job.counted_on, claim.resource) > 0)
      continue;
    job.counted_on.push_back(claim.resource);
    ++activity_[claim.resource].counters.started;
    ++activity_[claim.resource].vos[job.demand.vo].started;
  }
}

void Gate::recharge(JobId id, const Demand& demand, Time started_at, Seconds time_limit) {
  const auto found = running_.find(id);
  if (found == running_.end()) {
    if (demand.claims.empty()) return;
    charge(id, Posting::kRestore, demand, started_at, time_limit);
    return count_starts(running_.at(id));
  }
  Demand& charged = found->second.demand;
  count_slots(ledger_, *config_, charged, charged.storage, -1);
  for (const Claim& claim : charged.claims) activity_[claim.resource].holdings.erase(id);
  charged.claims = demand.claims;
  charged.weight = demand.weight;
  count_slots(ledger_, *config_, charged, charged.storage, 1);
  add_holdings(id, charged, limit_end(started_at, time_limit));
  count_starts(found->second);
}

void Gate::add_holdings(JobId id, const Demand& demand, Time until) {
  for (const Claim& claim : demand.claims) {
    if (claim.binds(demand.storage)) activity_[claim.resource].holdings[id] = {claim.slots, until};
  }
}

void Gate::charge(JobId id, Posting posting, Demand demand, Time at, Seconds time_limit) {
  finish(id, Outcome::kOther, at);
  Running& job = running_[id] = {std::move(demand), at, {}};
  const ResourceId storage = job.demand.storage;
  post(ledger_, posting, job.demand, storage, resources_, *config_, at);
  add_holdings(id, job.demand, limit_end(at, time_limit));
  if (posting != Posting::kStart || !counts_opening(job.demand, resources_, at))
    job.demand.opening = {};
  if (Opening& opening = job.demand.opening; job.demand.has_opening()) {
    // If 32 jobs took 16 s together, then the 4 that fit the budget take 2 s.
    const double budget = std::max(resources_[opening.resource].limits(at).budget, 1.0);
    opening.seconds *= static_cast<float>(budget / std::max<double>(opening.crowd, budget));
    job.opening_ends = at + Seconds(opening.seconds);
    opening_ends_.emplace(*job.opening_ends, id);
  }
  for (const FileUse& file : job.demand.files) {
    const ResourceId holder = file.storage_given(storage);
    const std::uint64_t file_id = FilePacer::id_of(file.key, holder);
    const Limits& limits = resources_[holder].limits(at);
    const FilePacer::Record* record = files_.start(file_id, holder, limits, at);
    if (record == nullptr) continue;
    job.files.push_back(file_id);
    const bool spaced = config_->resources[holder].same_file == SameFile::kPace;
    if (spaced && record->spacing.spent + 1 > limits.file_burst)
      ++activity_[holder].counters.file_paced;
  }
}

void Gate::end_opening(JobId id) {
  const auto found = running_.find(id);
  const std::optional<Time> ends = found != running_.end()
                                       ? std::exchange(found->second.opening_ends, std::nullopt)
                                       : std::nullopt;
  if (!ends) return;
  opening_ends_.erase({*ends, id});
  const Opening& opening = found->second.demand.opening;
  double& streams = ledger_.accounts[opening.resource].opening;
  // Sums of fractions do not return to exactly 0.
  streams = fits(streams, opening.streams) ? 0 : streams - opening.streams;
}

void Gate::end_openings(Time now) {
  while (next_opening_end() <= now) end_opening(opening_ends_.begin()->second);
}

void Gate::finish(JobId id, Outcome outcome, Time now,
                  const std::optional<std::vector<Claim>>& measured) {
  end_opening(id);
  const auto entry = running_.extract(id);
  if (entry.empty()) return;
  const Demand& demand = entry.mapped().demand;
  post(ledger_, Posting::kEnd, demand, demand.storage, resources_, *config_, now);
  for (const std::uint64_t file : entry.mapped().files) {
    files_.finish(file, outcome == Outcome::kSucceeded, now);
  }
  for (const Claim& claim : demand.claims) {
    if (!claim.binds(demand.storage)) continue;
    Activity& activity = activity_[claim.resource];
    activity.holdings.erase(id);
    const Time started_at = entry.mapped().started_at;
    if (counts_streams(claim.resource, now)) {
      // It cannot close more streams than it had, or than are open on the SE.
      const Limits& limits = resources_[claim.resource].limits(now);
      const double open =
          std::max(limits.occupancy.value().fill * limits.budget + activity.unseen.total(), 0.0);
      const double had =
          measured ? std::min(slots_in(*measured, claim.resource), claim.slots) : claim.slots;
      activity.unseen.end(demand.streams(claim), std::min(had, open), started_at, now);
    }
    ledger_.accounts[claim.resource].unseen = activity.unseen.total();
    activity.job_time = std::max(now - started_at, kJobTimeFade * activity.job_time);
    const double kept = activity.mean_job_time > Seconds(0) ? kJobTimeFade : 0;
    activity.mean_job_time = kept * activity.mean_job_time + (1 - kept) * (now - started_at);
    if (outcome == Outcome::kSucceeded) ++activity.counters.completed;
    if (outcome == Outcome::kStorageFailed && claim.resource == demand.storage) {
      ++activity.counters.failed;
    }
  }
}

const Demand* Gate::charge_of(JobId id) const {
  const auto found = running_.find(id);
  return found != running_.end() ? &found->second.demand : nullptr;
}

std::vector<JobId> Gate::running_jobs() const {
  std::vector<JobId> ids;
  ids.reserve(running_.size());
  for (const auto& [id, job] : running_) ids.push_back(id);
  return ids;
}

std::vector<Holding> Gate::holdings(ResourceId id) const {
  std::vector<Holding> all;
  for (const auto& [job, holding] : activity_.at(id).holdings) all.push_back(holding);
  return all;
}

Usage Gate::usage(ResourceId id, Time now) const {
  Usage usage = activity_.at(id).counters;
  usage.slots = resources_[id].limits(now).budget;
  usage.slots_used = ledger_.accounts[id].used;
  usage.running = ledger_.accounts[id].running;
  usage.io_running = ledger_.accounts[id].io_running;
  for (const auto& [cause, count] : plan_.held[id].by_cause) {
    usage.held += count;
    if (cause->kind == Cause::Kind::kRoom || cause->kind == Cause::Kind::kShare) {
      usage.held_for_budget += count;
    }
  }
  return usage;
}

}  // namespace iogate

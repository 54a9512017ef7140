#include "gate/queue/engine.hpp"

#include "gate/queue/status_report.hpp"

namespace iogate {
namespace {

constexpr Cause kCounting{"starting", Cause::Kind::kOther, "counting the running jobs"};
/// A host's list may leave out running jobs, so the charges are checked against them this often.
constexpr Seconds kAuditInterval{60};
/// Each is in every record of the history. Later ones count together.
constexpr std::size_t kMostAccounts = 64;

}  // namespace

Verdict still_counting() { return hold(kCounting, kNoResource); }

Engine::Engine(const Config& config, Mode mode, Host& host, std::uint64_t seed)
    : state_(config, mode, host, seed) {}

Engine::Conditions Engine::conditions() const {
  const Time now = state_.host.now();
  Conditions current{{}, state_.inputs.overrides().released_at};
  for (ResourceId id = 0; id < state_.config.resources.size(); ++id) {
    Limits& limits = current.limits.emplace_back(state_.gate.resource(id).limits(now));
    // Of the load, only the side of High that it is on decides anything.
    limits.load = limits.load >= state_.gate.resource(id).high() ? 1 : 0;
    if (limits.blocked_from) limits.blocked_from = 1;
    // This changes with every reading, and matters only to the jobs that wait for one.
    limits.occupancy.reset();
  }
  return current;
}

void Engine::update(std::shared_ptr<const Inputs> inputs) {
  if (inputs->costs != state_.inputs.costs() && !is_idle())
    state_.host.request_sweep(Urgency::kNews);
  const bool is_news = state_.gate.update(state_.inputs, std::move(inputs), state_.host.wall());
  if (is_news && gate().plan().holds_for(kUnseenStreams)) state_.host.request_sweep(Urgency::kNews);
  const auto& measurements = state_.inputs.measurements();
  const bool has_measured =
      measurements && measurements != state_.measured && !measurements->live.jobs.empty();
  if (has_measured || (!is_idle() && conditions() != swept_under_))
    state_.host.request_sweep(Urgency::kNews);
}

SliceResult Engine::sweep() {
  const Time began = state_.host.now();
  const Seconds weighed = state_.weighing_time;
  if (!sweep_) {
    const bool audits = began >= next_audit_;
    if (audits) next_audit_ = began + kAuditInterval;
    swept_under_ = conditions();
    sweep_cost_ = {};
    sweep_.emplace(state_, audits, findings_);
  }
  SliceResult result = sweep_->run(began + SweepTimer::kSlice);
  if (result.finished) {
    findings_ = sweep_->take_findings();
    sweep_.reset();
    has_swept_ = true;
    refused_for_room_.clear();
    std::erase_if(keeping_nodes_,
                  [this](const auto& job) { return !gate().plan().keeps_nodes(job.first); });
    result.wants_pass = std::exchange(wants_pass_, false) || result.wants_pass;
    result.is_idle = is_idle();
  }
  sweep_cost_ += state_.host.now() - began - (state_.weighing_time - weighed);
  result.cost = sweep_cost_;
  return result;
}

Verdict Engine::forecast(const Demand& demand, std::optional<Seconds> time_limit) const {
  if (!enforces() || !demand.uses_any()) return {};
  return state_.gate.admit(demand, nullptr, state_.host.now(),
                           limit_end(state_.host.wall(), time_limit.value_or(Seconds(0))));
}

Place Engine::place_of(JobId id) const {
  const auto found = state_.entries.find(id);
  return found != state_.entries.end() ? found->second.place : Place{};
}

Verdict Engine::verdict_on(const JobView& job, const Demand& demand) const {
  if (state_.mode == Mode::kOff) return {};
  const auto found = state_.entries.find(job.id);
  const QueueState::Entry* entry = found != state_.entries.end() ? &found->second : nullptr;
  // A heterogeneous job's entry has the demand of all its components.
  if (entry != nullptr && entry->quota == 0 && !entry->verdict.admitted()) return entry->verdict;
  if (!demand.can_be_held())
    return gate().admit(demand, nullptr, state_.host.now(),
                        limit_end(state_.host.wall(), job.time_limit));
  if (entry != nullptr) return judge(job, *entry);
  QueueState::Entry fresh;
  fresh.demand = std::make_shared<const Demand>(demand);
  return judge(job, fresh);
}

Seconds Engine::held_for(const JobView& job) const {
  const auto found = state_.entries.find(queued_as(job));
  return found != state_.entries.end() ? found->second.held_for(state_.host.now()) : Seconds(0);
}

Verdict Engine::judge(const JobView& job, const QueueState::Entry& entry) const {
  const Demand& demand = *entry.demand;
  const Moment at = state_.moment();
  Verdict verdict = gate().admit(demand, entry.quota > 0 ? &entry.verdict : nullptr, at.now,
                                 limit_end(at.wall, job.time_limit));
  if (verdict.admitted() && demand.can_be_held() && !state_.has_counted) {
    verdict = still_counting();
  }
  for (const Claim& claim : demand.claims) {
    if (!verdict.admitted() || verdict.overdue || !claim.binds(verdict.resource)) continue;
    const auto refused = refused_for_room_.find(claim.resource);
    if (refused != refused_for_room_.end() && refused->second.is_before(job.rank)) {
      verdict = gate().judge(at.now).behind_earlier_jobs(claim.resource);
    }
  }
  const bool freed = !verdict.admitted() && state_.is_released_by_admin(job);
  return freed ? Verdict{.resource = demand.storage} : verdict;
}

Decision Engine::ask(const JobView& job) {
  // A requeued job comes back under its old id.
  state_.finish(job, state_.host.now());
  QueueState::Entry* entry = state_.entry_for(job);
  if (entry == nullptr) return {};
  if (!enforces()) return {.demand = entry->demand.get()};
  const Verdict verdict = judge(job, *entry);
  if (verdict.admitted()) return {Answer::kStart, verdict, entry->demand.get()};
  entry->quota = 0;
  entry->verdict = verdict;
  entry->set_held(true, state_.host.now());
  return {Answer::kPark, verdict, entry->demand.get()};
}

Decision Engine::admit_new(const JobView& job) {
  const Decision decision = ask(job);
  if (decision.answer == Answer::kStart) return decision;
  state_.host.request_sweep(Urgency::kLazy);
  // Smaller jobs that are submitted right after it must not pass it unseen.
  if (decision.verdict.waits_for(Cause::Kind::kRoom))
    state_.gate.keep_room(decision.verdict.resource);
  return decision;
}

Decision Engine::admit(const JobView& job) {
  Decision decision = ask(job);
  keeping_nodes_.erase(job.id);
  if (decision.answer == Answer::kStart) return decision;
  state_.host.request_sweep(Urgency::kSoon);
  const Verdict& verdict = decision.verdict;
  if (gate().plan().keeps_nodes(job.id)) {
    keeping_nodes_[job.id] = job.rank;
    decision.answer = Answer::kKeepNodes;
    return decision;
  }
  wants_pass_ = true;
  if (verdict.waits_for(Cause::Kind::kRoom) && verdict.cause != &kBehindEarlierJobs) {
    Rank& first = refused_for_room_.try_emplace(verdict.resource, job.rank).first->second;
    if (job.rank.is_before(first)) first = job.rank;
  }
  return decision;
}

bool Engine::must_yield(const JobView& job) {
  return std::any_of(keeping_nodes_.begin(), keeping_nodes_.end(), [&](const auto& first) {
    return first.second.is_before(job.rank) && state_.host.competes(job.id, first.first);
  });
}

bool Engine::is_deadlocked(const JobView& job, const Demand& demand) const {
  return state_.is_deadlocked(job, demand, state_.moment());
}

ResourceId Engine::start(const JobView& job, const Demand& demand, std::string_view account) {
  const JobId entry_id = queued_as(job);
  const auto found = state_.entries.find(entry_id);
  Verdict verdict{.resource = demand.storage};
  if (found != state_.entries.end() && job.fingerprint != 0) {
    QueueState::Entry& entry = found->second;
    const Verdict judged = judge(job, entry);
    // In enforce mode a refusal here means that the host overruled it, or came a moment too late.
    if (judged.admitted() || !enforces()) verdict = judged;
    if (verdict.admitted() && !entry.demand->has_replicas()) verdict.resource = demand.storage;
    if (entry.quota > 0) --entry.quota;
    entry.notes = {};
  }
  state_.gate.note_start(entry_id, job.rank, job.pool);

  const Moment at = state_.moment();
  const bool charged = !demand.claims.empty() || demand.can_be_held();
  ResourceId storage = demand.storage;
  if (charged) {
    state_.has_charged = true;
    storage = state_.gate.start({job.id, verdict, at.now - at.steady(job.since), job.time_limit},
                                demand, at.now);
  }
  if (demand.is_scout()) {
    const CostKey kind = found != state_.entries.end() ? found->second.kind : 0;
    state_.gate.scouts().start(job.id, demand, kind, at.now);
  }
  state_.host.note_running(job.id, demand);
  const bool is_listed =
      state_.accounts.size() < kMostAccounts || state_.accounts.contains(account);
  Gate::VoCounters& counters = state_.accounts[std::string(is_listed ? account : "other")];
  ++counters.started;
  counters.waited += at.now - at.steady(job.since);
  state_.busy_cpus += job.cpus;

  BoostTurns& turns = state_.boost_turns;
  const bool could_boost = turns.allowed();
  turns.note_start(job.cpus, state_.others_wait && job.boost > 0, state_.host.cluster_cpus());
  if (job.boost > 0) state_.host.set_boost(job.id, 0);
  if (charged || turns.allowed() != could_boost) state_.host.request_sweep(Urgency::kSoon);
  return storage;
}

void Engine::end(const JobView& job) {
  const bool was_charged = state_.finish(job, state_.host.now());
  if (!was_charged) state_.host.note_ended(job.id);
  // The next sweep counts them again. While the gate is idle there is none.
  if (job.since) state_.busy_cpus -= std::min<std::uint64_t>(state_.busy_cpus, job.cpus);
  if (was_charged || state_.entries.contains(job.id)) {
    state_.host.request_sweep(Urgency::kSoon);
  } else if (gate().plan().needs_recheck || gate().plan().holds_for(kScouts)) {
    // Its nodes or licences may be what the first in line was waiting for.
    state_.host.request_sweep(Urgency::kNews);
  }
}

std::optional<Status> Engine::status(bool shows_vos) const {
  if (!has_swept_) return std::nullopt;
  return report_status(state_, shows_vos);
}

PrivateStatus Engine::private_status() const {
  PrivateStatus status{{}, findings_.boosts};
  for (const Sweep::Findings::Prestage& job : findings_.prestage) {
    status.prestage.insert(status.prestage.end(), job.files.begin(), job.files.end());
  }
  return status;
}

}  // namespace iogate

#include "gate/queue/sweep.hpp"

#include <algorithm>

namespace iogate {
namespace {

using Wait = JobView::Wait;

/// Reading the clock costs as much as a quick step.
constexpr int kStepsPerClockReading = 64;
/// How soon to look whether the scheduler has started a job that was just released, and later on.
constexpr Seconds kFirstLook{0.1};
constexpr Seconds kNextLook{0.5};
/// A released job that no pass has reached in this time is taken to wait for nodes.
constexpr Seconds kPassWait{5};
/// The same for a job that only backfill can start: four of its usual intervals.
constexpr Seconds kBackfillWait{120};
/// The scheduler gives the time of a backfill cycle in whole seconds.
constexpr Seconds kBackfillMargin{2};
/// Reasons that quote an admin's order are refreshed at about a thousand jobs a second.
constexpr Seconds kRefreshPerJob{0.001};
constexpr int kPrestageJobs = 64;

}  // namespace

Sweep::Sweep(QueueState& state, bool audits, const Findings& earlier)
    : state_(state),
      audited_(audits ? state.gate.running_jobs() : std::vector<JobId>()),
      ids_(state.host.list_jobs()),
      at_(state.moment()),
      prestaged_(state.config.resources.size()) {
  ++state.sweep;
  state.gate.end_openings(at_.now);
  candidates_.reserve(std::min(ids_.size(), state.entries.size()));
  for (const Findings::Prestage& job : earlier.prestage) known_files_[job.id] = &job;
}

SliceResult Sweep::run(Time deadline) {
  at_ = state_.moment();
  for (int steps = 1; stage_ != Stage::kDone; ++steps) {
    const std::uint64_t weighed = state_.weighings;
    step();
    const bool slow = std::exchange(was_slow_, false) || state_.weighings != weighed;
    if (!slow && steps % kStepsPerClockReading != 0) continue;
    if (stage_ != Stage::kDone && state_.host.now() >= deadline) return {};
  }
  result_.finished = true;
  return result_;
}

void Sweep::step() {
  switch (stage_) {
    case Stage::kAudit:
      return next_ < audited_.size() ? audit(audited_[next_++]) : enter(Stage::kMeasure);
    case Stage::kMeasure:
      if (!measurements_ || next_ == measurements_->live.jobs.size()) return enter(Stage::kRevert);
      return measure(measurements_->live.jobs[next_++]);
    case Stage::kRevert:
      if (next_ == unmeasured_.size()) return enter(Stage::kReview);
      return state_.live_charges.revert(unmeasured_[next_++]);
    case Stage::kReview:
      return next_ < ids_.size() ? review(ids_[next_++]) : enter(Stage::kSort);
    case Stage::kSort:
      sort();
      return enter(Stage::kDescribe);
    case Stage::kDescribe:
      if (next_ == order_.size()) return enter(Stage::kPlan);
      return queue_.push_back(describe(candidates_[order_[next_++].second]));
    case Stage::kPlan:
      if (!planner_->step()) enter(Stage::kApply);
      return;
    case Stage::kApply: {
      if (next_ == order_.size()) return enter(Stage::kDone);
      const Candidate& candidate = candidates_[order_[next_].second];
      return apply(candidate, queue_[next_++]);
    }
    case Stage::kDone:
      return;
  }
}

void Sweep::enter(Stage stage) {
  stage_ = stage;
  next_ = 0;
  was_slow_ = true;
  if (stage == Stage::kMeasure) {
    take_measurements();
  } else if (stage == Stage::kRevert) {
    state_.gate.scouts().advance(at_.now);
    unmeasured_ = state_.live_charges.unmeasured(at_.now);
  } else if (stage == Stage::kSort) {
    std::erase_if(state_.entries,
                  [this](const auto& entry) { return entry.second.sweep != state_.sweep; });
    state_.has_counted = true;
    state_.busy_cpus = busy_cpus_;
    state_.others_wait = others_wait_;
    state_.cluster_is_full = !first_for_nodes_.empty();
    if (!others_wait_) state_.boost_turns.forgive();
  } else if (stage == Stage::kPlan) {
    const auto probe = [this](JobId id) {
      was_slow_ = true;
      return state_.host.probe(id);
    };
    planner_.emplace(state_.gate, queue_, probe, at_.now, at_.wall);
  } else if (stage == Stage::kApply) {
    state_.gate.adopt(planner_->take_plan(), at_.now);
    result_.next = std::min(result_.next, state_.gate.plan().retry_at);
    if (state_.gate.plan().holds_for(kOpenings))
      result_.next = std::min(result_.next, state_.gate.next_opening_end());
    if (state_.gate.plan().holds_for(kScouts))
      result_.next = std::min(result_.next, state_.gate.scouts().due());
    result_.needs_recheck = result_.needs_recheck || state_.gate.plan().needs_recheck;
  }
}

void Sweep::review(JobId id) {
  const std::optional<JobView> job = state_.host.review(id);
  if (!job) return;
  if (job->phase != JobView::Phase::kRunning) state_.finish(*job, at_.now);
  if (job->phase == JobView::Phase::kWaiting) return review_waiting(*job);
  review_started(*job);
}

/// No event reports every way in which a job can end, and the host may have forgotten it since.
void Sweep::audit(JobId id) {
  const JobView job =
      state_.host.review(id).value_or(JobView{.id = id, .phase = JobView::Phase::kEnded});
  if (job.phase != JobView::Phase::kRunning) state_.finish(job, at_.now);
}

void Sweep::take_measurements() {
  const std::shared_ptr<const Inputs::Measurements>& latest = state_.inputs.measurements();
  if (std::exchange(state_.measured, latest) == latest || !latest || state_.mode == Mode::kOff)
    return;
  if (latest->taken_at + state_.config.stale_after < at_.now) return;
  measurements_ = latest;
  for (const std::string& name : latest->live.resources)
    measured_resources_.push_back(state_.config.find_resource(name).value_or(kNoResource));
}

void Sweep::measure(const LiveJobs::Job& measured) {
  LiveCharges& charges = state_.live_charges;
  if (!charges.follows(measured.id)) {
    const std::optional<JobView> job = state_.host.review(measured.id);
    if (!job || job->phase != JobView::Phase::kRunning) return;
    // The first sweep has yet to count it.
    review_started(*job);
    charges.follow(*job, at_.steady(job->since), state_.weigh(job->id));
  }
  LiveJobs::Job known = measured;
  for (LiveJobs::Use& use : known.uses) use.resource = measured_resources_[use.resource];
  std::erase_if(known.uses, [](const LiveJobs::Use& use) { return use.resource == kNoResource; });
  known.can_be_paused = known.can_be_paused && state_.enforces();
  charges.measure(known, measurements_->taken_at);
  state_.gate.scouts().measure(known, at_.now);
}

/// Jobs that have ended still count against their files if they started within the window.
void Sweep::review_started(const JobView& job) {
  const bool running = job.phase == JobView::Phase::kRunning;
  if (running) narrowest_ = std::min(narrowest_, job.cpus);
  if (running && stage_ == Stage::kReview) busy_cpus_ += job.cpus;
  if (state_.has_counted || state_.mode == Mode::kOff || !job.since) return;
  const Time started = at_.steady(job.since);
  if (!running && started + state_.config.settings.same_file_window < at_.now) return;
  if (state_.gate.charge_of(job.id) != nullptr) return;
  Demand demand = state_.weigh(job.id).demand;
  if (!running) demand.claims.clear();
  if (demand.claims.empty() && demand.files.empty()) return;
  state_.gate.restore(job.id, demand, started, job.time_limit);
  if (running) return state_.host.note_running(job.id, demand);
  state_.finish(job, at_.now);
}

void Sweep::review_waiting(const JobView& job) {
  QueueState::Entry* entry = state_.entry_for(job);
  const bool waits_for_nodes = job.wait == Wait::kNodes || job.wait == Wait::kKept;
  if (job.is_eligible) narrowest_ = std::min(narrowest_, job.cpus);
  if (job.is_eligible && waits_for_nodes) {
    Rank& first = first_for_nodes_.try_emplace(job.pool, job.rank).first->second;
    if (job.rank.is_before(first)) first = job.rank;
    others_wait_ = others_wait_ || entry == nullptr || !entry->demand->io_bound();
  }
  // A job that costs nothing is left to the scheduler, except while something holds it.
  const bool gated =
      entry != nullptr &&
      (entry->demand->can_be_held() ||
       !state_.gate.admit(*entry->demand, nullptr, at_.now, limit_end(at_.wall, job.time_limit))
            .admitted()) &&
      job.is_eligible && !state_.is_released_by_admin(job);
  if (!gated || !state_.enforces()) let_go(job);
  if (gated) {
    order_.emplace_back(job.rank, candidates_.size());
    candidates_.push_back({job, entry, entry->demand});
  } else if (entry != nullptr) {
    entry->quota = 0;
    entry->verdict = {};
    entry->place = {};
    entry->set_held(false, at_.now);
  }
}

void Sweep::let_go(const JobView& job) {
  set_boost(job, 0);
  if (!job.is_held()) return;
  state_.host.release(job.id);
  result_.wants_pass = true;
}

void Sweep::sort() {
  const auto in_order = [](const auto& a, const auto& b) { return a.first.is_before(b.first); };
  if (!std::is_sorted(order_.begin(), order_.end(), in_order)) {
    std::sort(order_.begin(), order_.end(), in_order);
  }
  queue_.reserve(order_.size());
}

Waiting Sweep::describe(const Candidate& candidate) {
  const JobView& job = candidate.job;
  const Demand& demand = *candidate.demand;
  const auto first = first_for_nodes_.find(job.pool);
  Waiting waiting{.id = job.id,
                  .demand = &demand,
                  .since = at_.steady(job.since),
                  .tasks = job.tasks,
                  .pool = job.pool,
                  .rank = job.rank,
                  .time_limit = job.time_limit,
                  .seen = obstacle_seen(candidate),
                  .is_behind = first != first_for_nodes_.end() && first->second.is_before(job.rank),
                  .is_wide = job.cpus > narrowest_,
                  .is_reserved = job.is_reserved,
                  .notes = candidate.entry->notes,
                  .later_tasks = job.later_tasks,
                  .is_pinned = job.is_pinned};
  if (job.wait == Wait::kOther) return waiting;
  const Verdict placement = state_.host.check_placement(job.id, demand);
  if (!placement.admitted() && !state_.is_deadlocked(job, demand, at_)) {
    waiting.verdict = placement;
    result_.next = std::min(result_.next, at_.now + 2 * kFirstLook);
  }
  return waiting;
}

Obstacle Sweep::obstacle_seen(const Candidate& candidate) const {
  const JobView& job = candidate.job;
  if (job.wait == Wait::kOther) return Obstacle::kOther;
  if (candidate.entry->quota == 0 || job.is_held()) return Obstacle::kNone;
  const Seconds released_for = at_.now - candidate.entry->changed_at;
  const bool tried = job.since_backfill ? *job.since_backfill + kBackfillMargin < released_for ||
                                              released_for > kBackfillWait
                                        : job.wait == Wait::kNodes || released_for > kPassWait;
  return tried ? Obstacle::kBusyNodes : Obstacle::kNone;
}

void Sweep::apply(const Candidate& candidate, const Waiting& planned) {
  // The job has been retagged since it was reviewed, so this verdict is for what it no longer is.
  if (candidate.entry->fingerprint != candidate.job.fingerprint) {
    result_.next = at_.now;
    return;
  }
  candidate.entry->notes = planned.notes;
  if (planned.verdict.admitted()) return release(candidate, planned);
  hold(candidate, planned.verdict);
  show_place(candidate, planned.place);
}

void Sweep::hold(const Candidate& candidate, const Verdict& verdict) {
  const JobView& job = candidate.job;
  QueueState::Entry& entry = *candidate.entry;
  entry.quota = 0;
  if (!state_.enforces()) {
    entry.verdict = verdict;
    return;
  }
  entry.set_held(job.wait != Wait::kOther, at_.now);
  set_boost(job, 0);
  note_for_prestage(candidate);
  if (job.wait == Wait::kOther) return;
  const Wait wait = state_.gate.plan().keeps_nodes(job.id) ? Wait::kKept : Wait::kParked;
  if (wait == Wait::kParked) ++findings_.parked;
  const bool shown = job.wait == wait && job.shows_reason && entry.verdict.cause == verdict.cause &&
                     entry.verdict.resource == verdict.resource &&
                     entry.verdict.fallback == verdict.fallback &&
                     entry.verdict.file == verdict.file;
  if (shown && !verdict.cause->steady_text.empty()) entry.verdict = verdict;
  const bool recent =
      at_.now - entry.changed_at < static_cast<double>(queue_.size()) * kRefreshPerJob;
  if (shown && (recent || entry.verdict == verdict)) return;
  state_.host.hold(job.id, wait, verdict, *candidate.demand);
  entry.verdict = verdict;
  entry.changed_at = at_.now;
  // Each pass overwrites a kept job's reason, and writing it again must not cause another.
  if ((job.wait == Wait::kParked) != (wait == Wait::kParked)) result_.wants_pass = true;
}

/// An estimate moves a little at every sweep, and the scheduler is told only of a real change.
void Sweep::show_place(const Candidate& candidate, const Place& place) {
  constexpr double kTolerance = 0.1;
  Place& shown = candidate.entry->place;
  shown.position = place.position;
  const WallTime before = shown.expected_start.value_or(at_.wall);
  const WallTime now = place.expected_start.value_or(at_.wall);
  if (shown.expected_start.has_value() == place.expected_start.has_value() &&
      candidate.job.is_held() && (candidate.job.shows_start || !place.expected_start) &&
      std::chrono::abs(now - before) <= Seconds(1) + kTolerance * (now - at_.wall)) {
    return;
  }
  shown.expected_start = place.expected_start;
  if (state_.enforces()) state_.host.expect_start(candidate.job.id, place.expected_start);
}

void Sweep::release(const Candidate& candidate, const Waiting& planned) {
  const JobView& job = candidate.job;
  QueueState::Entry& entry = *candidate.entry;
  const bool is_new = entry.quota == 0 || job.is_held();
  entry.verdict = planned.verdict;
  entry.quota = planned.quota;
  entry.place = {};
  // The rest of an array is still held.
  entry.set_held(state_.enforces() && !planned.rest.admitted(), at_.now);
  if (is_new) entry.changed_at = at_.now;
  if (!state_.enforces()) return;
  if (is_new && job.wait != Wait::kOther) {
    // Clearing the reason also shows, later, whether the scheduler has tried the job since.
    state_.host.release(job.id);
    result_.wants_pass = true;
  }
  const int boost = set_boost(job, state_.boost_turns.allowed() ? planned.boost : 0);
  if (boost > 0) findings_.boosts.push_back({job.id, boost});
  if (planned.seen == Obstacle::kNone) {
    result_.next = std::min(result_.next, at_.now + (is_new ? kFirstLook : kNextLook));
  }
}

int Sweep::set_boost(const JobView& job, int boost) {
  if (boost == job.boost) return boost;
  const int given = state_.host.set_boost(job.id, boost);
  if (given != job.boost) result_.wants_pass = true;
  return given;
}

void Sweep::note_for_prestage(const Candidate& candidate) {
  const Demand& demand = *candidate.demand;
  if (demand.files.empty()) return;
  const std::vector<ResourceConfig>& resources = state_.config.resources;
  const ResourceId first = demand.files.front().storage_given(demand.storage);
  if (resources[first].prestage_command.empty() || prestaged_[first]++ >= kPrestageJobs) return;
  const JobId id = candidate.job.id;
  Findings::Prestage& found =
      findings_.prestage.emplace_back(Findings::Prestage{id, candidate.job.fingerprint});
  // Entries keep no names, and weighing a job again is slow.
  const auto known = known_files_.find(id);
  if (known != known_files_.end() && known->second->fingerprint == found.fingerprint) {
    found.files = known->second->files;
    return;
  }
  const Classification job = state_.weigh(id);
  for (std::size_t i = 0; i < job.file_names.size(); ++i) {
    const ResourceConfig& storage =
        resources[job.demand.files[i].storage_given(job.demand.storage)];
    if (storage.prestage_command.empty() || job.file_names[i].empty()) continue;
    found.files.push_back({storage.name, job.file_names[i]});
  }
}

}  // namespace iogate

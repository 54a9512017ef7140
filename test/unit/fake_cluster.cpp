#include "fake_cluster.hpp"
#include "monitor/control/room_rules.hpp"

#include <algorithm>
#include <cmath>

namespace unit {

using namespace iogate;

namespace {
using Wait = JobView::Wait;
constexpr std::size_t kPassDepth = 100;
constexpr std::uint32_t kAllTiers = 1 << 16;
constexpr Seconds kStep{0.1};
}  // namespace

FakeCluster::FakeCluster(std::uint32_t cpus, const std::string& keys, const std::string& parameters)
    : config_(read_config("PollInterval=1 StaleAfter=5\n"
                          "StorageName=se1 Monitor=json Url=file:///load LoadPath=/load " +
                              keys,
                          "", read_settings("iogate_burst=0," + parameters, ""))),
      cpus_(cpus),
      idle_(cpus),
      engine_(config_, config_.settings.mode, *this, 1) {
  request_sweep(Urgency::kSoon);
}

JobId FakeCluster::submit(FakeJob job) {
  const auto id = static_cast<JobId>(jobs.size());
  job.submitted = now_;
  jobs.push_back(std::move(job));
  waiting_.push_back(id);
  const Decision decision = engine_.admit_new(view_of(id));
  if (decision.answer != Answer::kStart)
    hold(id, Wait::kParked, decision.verdict, *decision.demand);
  if (jobs[id].weight > 0) request_sweep(Urgency::kLazy);
  wants_pass_ = true;
  return id;
}

/// Like Slurm, this tells the gate nothing.
void FakeCluster::set_blocked(JobId id, bool is_blocked) {
  jobs[id].is_blocked = is_blocked;
  wants_pass_ = true;
}

void FakeCluster::update(JobId id, const std::function<void(FakeJob&)>& change) {
  FakeJob& job = jobs[id];
  if (job.started) return;
  const FakeJob before = job;
  change(job);
  if (job.weight != before.weight || job.comment != before.comment) ++job.updates;
  release(id);
  request_sweep(Urgency::kLazy);
  pass();
}

void FakeCluster::order(const Overrides::Entry& entry) { inputs_.overrides.add(entry, wall()); }

void FakeCluster::step() {
  const Time end = now_ + kStep;
  serve_streams();
  if (now_ >= next_poll_) poll();
  end_jobs();
  if (std::exchange(wants_pass_, false)) pass();
  sweep_until(end);
  now_ = std::max(now_, end);
}

void FakeCluster::run(Seconds duration) {
  for (const Time end = now_ + duration; now_ < end;) step();
}

bool FakeCluster::run_to_end(Seconds limit) {
  const auto is_empty = [this] { return waiting_.empty() && running_.empty(); };
  for (const Time end = now_ + limit; now_ < end && !is_empty();) step();
  return is_empty();
}

double FakeCluster::slots_in_use() const {
  double slots = 0;
  for (const JobId id : running_) slots += jobs[id].weight * jobs[id].cpus;
  return slots;
}

void FakeCluster::poll() {
  next_poll_ = now_ + config_.poll_interval;
  if (load) {
    room_ = next_room(config_, 0, room_,
                      {.load = *load + (optimum ? slots_in_use() / *optimum : 0),
                       .orders = inputs_.overrides.by_resource(config_, wall()).front(),
                       .own_streams = optimum ? slots_in_use() : 0});
    inputs_.readings = {{{"se1", wall(), room_}, now_}};
  }
  if (measures) {
    LiveJobs live{wall(), {"se1"}, {}};
    for (const JobId id : running_) {
      FakeJob& job = jobs[id];
      const double added =
          job.stream_seconds - std::exchange(job.reported_seconds, job.stream_seconds);
      const double streams =
          job.reads_for == Seconds::max() ? job.streams : added / config_.poll_interval.count();
      live.jobs.push_back({id, now_ - job.started.value_or(now_), {{0, streams}}});
      report(id);
    }
    inputs_.costs = books_.conclude(live, config_);
    inputs_.measurements =
        std::make_shared<const Inputs::Measurements>(Inputs::Measurements{std::move(live), now_});
  }
  engine_.update(std::make_shared<const Inputs>(inputs_));
}

double FakeCluster::open_streams() const {
  double streams = 0;
  for (const JobId id : running_) streams += jobs[id].streams_now();
  return streams;
}

void FakeCluster::serve_streams() {
  const double speed = capacity / std::max(open_streams(), capacity);
  for (const JobId id : running_) {
    FakeJob& job = jobs[id];
    if (job.streams_now() == 0) continue;
    const Seconds passed = now_ - std::max(served_until_, job.started.value());
    job.stream_seconds += job.streams * passed.count();
    job.waited_for_storage += passed;
    job.read_for += speed * passed;
    job.runtime += (1 - speed) * passed;
  }
  served_until_ = now_;
}

void FakeCluster::tell_of(JobId id) {
  const FakeJob& job = jobs[id];
  if (!measures || !job.name) return;
  const Classification weighed = weigh(id);
  books_.runs.take({.job = id,
                    .array = job.array.value_or(0),
                    .kind = weighed.kind.value(),
                    .cpus = job.cpus,
                    .declared = weighed.declared,
                    .started = WallTime(job.started.value().time_since_epoch()),
                    .ended = job.ended ? std::optional(wall()) : std::nullopt,
                    .has_failed = job.ended && job.fails},
                   wall());
}

void FakeCluster::report(JobId id) {
  const FakeJob& job = jobs[id];
  const service::Traffic traffic{
      "se1", 0, 0, job.stream_seconds, job.waited_for_storage.count(), job.streams_now()};
  if (measures)
    books_.runs.take({id,
                      service::kBatchStep,
                      job.uid,
                      "n",
                      job.ended.has_value(),
                      now_ - job.started.value(),
                      {traffic}},
                     config_.poll_interval, wall());
}

void FakeCluster::end_jobs() {
  std::erase_if(running_, [this](JobId id) {
    FakeJob& job = jobs[id];
    if (job.child ? !jobs[*job.child].ended : now_ < job.started.value_or(now_) + job.runtime)
      return false;
    job.ended = now_;
    idle_ += job.cpus;
    engine_.end(view_of(id));
    report(id);
    tell_of(id);
    wants_pass_ = true;
    return true;
  });
}

void FakeCluster::sweep_until(Time end) {
  while (std::max(now_, timer_.due()) < end) {
    const Time began = now_ = std::max(now_, timer_.due());
    timer_.begin(now_);
    const SliceResult result = engine_.sweep();
    timer_.end(result, now_);
    longest_slice = std::max(longest_slice, now_ - began);
    sweeping_time += now_ - began;
    if (result.wants_pass) pass();
    if (!result.finished && between_slices) between_slices();
  }
}

void FakeCluster::pass() {
  std::vector<JobId> queue;
  std::copy_if(waiting_.begin(), waiting_.end(), std::back_inserter(queue),
               [this](JobId id) { return jobs[id].wait != Wait::kParked; });
  const auto key = [this](JobId id) {
    return std::tuple(jobs[id].is_reserved, jobs[id].tier, jobs[id].priority + jobs[id].boost);
  };
  std::stable_sort(queue.begin(), queue.end(), [&](JobId a, JobId b) { return key(a) > key(b); });
  queue.resize(std::min(queue.size(), kPassDepth));
  std::optional<Reservation> reserved;
  for (const JobId id : queue) try_job(id, reserved);
  std::erase_if(waiting_, [this](JobId id) { return jobs[id].started.has_value(); });
}

void FakeCluster::try_job(JobId id, std::optional<Reservation>& reserved) {
  FakeJob& job = jobs[id];
  job.wait = job.is_blocked ? Wait::kOther : Wait::kNodes;
  if (job.is_blocked) return;
  const bool is_back_in_time = !reserved || limit_end(now_, job.time_limit) < reserved->start;
  if (reserved && (job.cpus > idle_ || (!is_back_in_time && job.cpus > reserved->spare))) return;
  const Decision decision = engine_.admit(view_of(id));
  if (decision.answer == Answer::kPark) {
    hold(id, Wait::kParked, decision.verdict, *decision.demand);
  } else if (decision.answer == Answer::kStart && job.cpus <= idle_) {
    if (!is_back_in_time) reserved->spare -= job.cpus;
    start(id);
  } else if (!reserved) {
    reserved = reserve(job.cpus);
  }
}

FakeCluster::Reservation FakeCluster::reserve(std::uint32_t cpus) const {
  std::vector<std::pair<Time, std::uint32_t>> ends;
  ends.reserve(running_.size());
  for (const JobId id : running_) {
    ends.emplace_back(limit_end(jobs[id].started.value_or(now_), jobs[id].time_limit),
                      jobs[id].cpus);
  }
  std::sort(ends.begin(), ends.end());
  Reservation reservation{now_, idle_};
  for (std::size_t i = 0; reservation.spare < cpus; ++i) {
    reservation = {ends.at(i).first, reservation.spare + ends.at(i).second};
  }
  reservation.spare -= cpus;
  return reservation;
}

void FakeCluster::start(JobId id) {
  engine_.start(view_of(id), weigh(id).demand);
  FakeJob& job = jobs[id];
  job.started = now_;
  idle_ -= job.cpus;
  running_.push_back(id);
  tell_of(id);
  if (job.child_cpus != 0) job.child = submit({.cpus = job.child_cpus, .runtime = job.runtime});
}

JobView FakeCluster::view_of(JobId id) const {
  using Phase = JobView::Phase;
  const FakeJob& job = jobs[id];
  const Phase begun = job.ended ? Phase::kSucceeded : Phase::kRunning;
  const Seconds since = job.started.value_or(job.submitted).time_since_epoch();
  return {
      .id = id,
      .first_id = job.array.value_or(id),
      .fingerprint = job.weight > 0 ? 1U + job.updates : 0U,
      .rank = {(std::uint64_t{job.is_reserved ? kAllTiers : job.tier} << 32) + job.priority, id},
      .since = from_unix(std::floor(since.count())),
      .time_limit = job.time_limit,
      .cpus = job.cpus,
      .boost = job.boost,
      .phase = job.started ? begun : Phase::kWaiting,
      .wait = job.wait,
      .is_reserved = job.is_reserved,
      .is_pinned = job.is_pinned};
}

std::vector<JobId> FakeCluster::list_jobs() {
  std::vector<JobId> ids = waiting_;
  ids.insert(ids.end(), running_.begin(), running_.end());
  return ids;
}

std::optional<JobView> FakeCluster::review(JobId id) {
  now_ += cost_per_job;
  return view_of(id);
}

Classification FakeCluster::weigh(JobId id) {
  const FakeJob& job = jobs[id];
  if (job.name) {
    return classifier_.classify(job.comment, {.name = *job.name,
                                              .uid = job.uid,
                                              .cpus = job.cpus,
                                              .costs = engine_.costs(),
                                              .first_id = job.array.value_or(id)});
  }
  Classification weighed;
  weighed.demand.storage = 0;
  weighed.demand.user = job.uid;
  weighed.demand.account = account_key(job.account);
  weighed.demand.weight = static_cast<float>(job.weight);
  if (job.weight == 0) return weighed;
  weighed.demand.claims = {{0, job.weight > config_.settings.cpu_bound, false,
                            static_cast<float>(job.weight * job.cpus)}};
  return weighed;
}

Obstacle FakeCluster::probe(JobId id) {
  if (jobs[id].is_blocked) return Obstacle::kOther;
  return jobs[id].cpus <= idle_ ? Obstacle::kNone : Obstacle::kBusyNodes;
}

void FakeCluster::hold(JobId id, Wait wait, const Verdict& verdict, const Demand& demand) {
  now_ += cost_per_job;
  jobs[id].wait = wait;
  jobs[id].reason = describe(verdict, config_, engine_.gate().limit_behind(verdict, demand, now_));
}

void FakeCluster::release(JobId id) {
  jobs[id].wait = Wait::kUntried;
  jobs[id].reason.clear();
}

}  // namespace unit

#include "monitor/record/open_runs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/state/costs.hpp"
#include "common/util/hash.hpp"

namespace iogate {
namespace {

/// After either the gate or the batch script has told of a run's end, the other has this long.
constexpr Seconds kEndWait{3};
/// A node goes on trying to deliver a last report for half of this.
constexpr Seconds kLateReports{60};
/// A run whose end nobody tells of is given up after this long, or far later if the gate knows of
/// it.
constexpr Seconds kSilence = std::chrono::hours(1);
constexpr Seconds kSilenceAtGate = std::chrono::days(30);
/// Slurm's start times are whole seconds. It restarts no job within this time.
constexpr Seconds kSameStart{5};
constexpr double kMinute = 60;
/// After a long gap in the reports, its use is spread over at most this time.
constexpr double kLongestSpread = 86400;

Amounts amounts_of(const service::Traffic& traffic) {
  return {traffic.read_bytes,     traffic.written_bytes,     traffic.requests,
          traffic.stream_seconds, traffic.metadata_requests, traffic.metadata_seconds};
}

/// Raises `counted` to `total`, and returns by how much.
Amounts raise_to(Amounts& counted, const Amounts& total) {
  Amounts added;
  for (const auto amount : kAmounts) added.*amount = std::max(total.*amount - counted.*amount, 0.0);
  counted.add(added);
  return added;
}

RunRecord::Use& use_of(RunRecord& record, const std::string& storage) {
  const auto found = std::ranges::find(record.uses, storage, &RunRecord::Use::storage);
  return found != record.uses.end() ? *found : record.uses.emplace_back(RunRecord::Use{storage});
}

/// Divides what was done in the `length` before `now` among its minutes.
void spread(SavedRun& run, const std::string& storage, const Amounts& added, Seconds length,
            WallTime now) {
  const double end = unix_seconds(now);
  const double begin = end - std::clamp(length.count(), 0.001, kLongestSpread);
  for (double minute = std::floor(begin / kMinute); minute * kMinute < end; ++minute) {
    const double inside = std::min(end, (minute + 1) * kMinute) - std::max(begin, minute * kMinute);
    run.minutes[{static_cast<std::int64_t>(minute), storage}].add(added, inside / (end - begin));
  }
}

}  // namespace

void OpenRuns::restore(std::vector<SavedRun> runs, RunId last_id, WallTime now) {
  last_id_ = last_id;
  for (SavedRun& saved : runs) {
    Open& run = runs_[saved.record.id];
    run = {std::move(saved), now};
    by_job_[run.record.run.job].push_back(run.record.id);
    for (auto& [key, step] : run.steps.value()) {
      step.heard = now;
      count(run, key, step, 1);
      if (std::get<0>(key) == service::kBatchStep && step.has_ended) run.end_told = now;
    }
    // The gate's word on the end is not read a second time.
    run.ended_at_gate = std::exchange(run.record.run.ended, std::nullopt);
    if (run.ended_at_gate) run.end_told = now - kEndWait;
    end_if_due(run, now);
    changed_.insert(run.record.id);
  }
}

OpenRuns::Open* OpenRuns::newest(std::uint32_t job) {
  const auto found = by_job_.find(job);
  return found != by_job_.end() ? &runs_.at(found->second.back()) : nullptr;
}

const RunRecord* OpenRuns::running(std::uint32_t job) const {
  const auto found = by_job_.find(job);
  const Open* run = found != by_job_.end() ? &runs_.at(found->second.back()) : nullptr;
  return run != nullptr && !run->end_told ? &run->record : nullptr;
}

OpenRuns::Open& OpenRuns::begin(std::uint32_t job, WallTime now) {
  if (Open* earlier = newest(job); earlier != nullptr && !earlier->end_told) {
    earlier->end_told = now;
    earlier->record.run.has_failed = true;
  }
  Open& run = runs_[++last_id_];
  by_job_[job].push_back(last_id_);
  run.record.id = last_id_;
  run.record.run.job = job;
  run.steps.emplace();
  run.heard = now;
  return run;
}

void OpenRuns::note_news(const Open& run, bool is_urgent) {
  unsaved_.insert(run.record.id);
  if (is_urgent) urgent_.insert(run.record.id);
}

void OpenRuns::take(const Run& told, WallTime now) {
  Open* run = nullptr;
  if (const auto found = by_job_.find(told.job); found != by_job_.end()) {
    for (const RunId id : found->second) {
      const RunRecord& known = runs_.at(id).record;
      // Slurm moves a job's start if its nodes must boot, so an end may not match it.
      const bool is_same = !known.has_class ||
                           std::chrono::abs(known.run.started - told.started) < kSameStart ||
                           (told.ended && run == nullptr && !runs_.at(id).ended_at_gate);
      if (is_same) run = &runs_.at(id);
    }
  }
  if (run == nullptr) run = &begin(told.job, now);
  Run& facts = run->record.run;
  // A job may be renamed while it runs, and then stays in the class of its start.
  if (!std::exchange(run->record.has_class, true)) {
    const std::optional<WallTime> ended = facts.ended;
    facts = told;
    facts.ended = ended;
  }
  // Slurm may tell of one end twice.
  if (told.ended && !run->ended_at_gate) {
    run->ended_at_gate = told.ended;
    run->end_told = run->end_told.value_or(now);
    facts.has_failed = told.has_failed;
    facts.lost.raise_to(told.lost);
    facts.given = told.given;
  }
  run->heard = now;
  changed_.insert(run->record.id);
  note_news(*run, true);
  end_if_due(*run, now);
}

OpenRuns::Open& OpenRuns::run_of(const service::StepUsage& report, const StepTotals::Key& key,
                                 WallTime now) {
  if (const auto found = by_job_.find(report.job); found != by_job_.end()) {
    for (const RunId id : found->second) {
      if (runs_.at(id).steps->contains(key)) return runs_.at(id);
    }
    // A second batch script is that of a new run.
    Open& run = *newest(report.job);
    if (report.step != service::kBatchStep || !run.batch_began) return run;
  }
  Open& run = begin(report.job, now);
  run.record.run.kind.uid = report.uid;
  run.record.run.started = report.began;
  return run;
}

void OpenRuns::count(Open& run, const StepTotals::Key& key, const StepTotals& step, int sign) {
  run.wait_seconds += sign * step.wait_seconds;
  run.streams_now += sign * step.streams_now;
  if (!step.has_ended) run.running_steps += sign;
  const std::int64_t began = std::get<2>(key);
  run.first_began = std::min(run.first_began, began);
  if (std::get<0>(key) == service::kBatchStep) run.batch_began = began;
}

/// Returns whether there was any.
bool OpenRuns::add_traffic(Open& run, const service::StepUsage& report, StepTotals& step,
                           StepWork& work, WallTime now) {
  bool has_added = false;
  step.wait_seconds = step.streams_now = 0;
  for (const service::Traffic& traffic : report.traffic) {
    if (traffic.storage.empty()) continue;
    step.wait_seconds += traffic.wait_seconds;
    if (!report.last) step.streams_now += traffic.streams_now;
    const Amounts added = raise_to(step.by_storage[traffic.storage], amounts_of(traffic));
    work.by_storage.emplace_back(traffic.storage, added);
    if (added == Amounts{}) continue;
    has_added = true;
    RunRecord::Use& use = use_of(run.record, traffic.storage);
    use.total.add(added);
    if (!run.record.opening) use.opening_seconds += added.stream_seconds;
    spread(run, traffic.storage, added, report.wall - step.wall, now);
  }
  return has_added;
}

StepWork OpenRuns::take(const service::StepUsage& report, Seconds interval, WallTime now) {
  const StepTotals::Key key{report.step, report.node, std::llround(unix_seconds(report.began))};
  Open& run = run_of(report, key, now);
  RunRecord& record = run.record;
  const auto [found, is_new] = run.steps->try_emplace(key);
  StepTotals& step = found->second;
  // A node sends its reports again after a lost connection.
  if (step.has_ended || report.wall < step.wall) return {};

  StepWork work{.step = mix(mix(record.id, report.step), stable_hash(report.node)),
                .kind = cost_key(record.run.kind),
                .age = report.wall,
                .length = report.wall - step.wall,
                .has_ended = report.last};
  if (!is_new) count(run, key, step, -1);
  const bool has_traffic = add_traffic(run, report, step, work, now);
  record.cpu_seconds += std::max(report.cpu_seconds - step.cpu_seconds, 0.0);
  step.cpu_seconds = std::max(report.cpu_seconds, step.cpu_seconds);
  step.wall = report.wall;
  step.has_ended = report.last;
  step.heard = run.heard = now;
  count(run, key, step, 1);

  // The batch script lasts as long as its job.
  const bool is_batch = report.step == service::kBatchStep;
  if (is_batch || !run.batch_began)
    record.wall = std::max(record.wall, report.wall + Seconds(std::get<2>(key) - run.first_began));
  if (is_batch && report.last) run.end_told = run.end_told.value_or(now);
  const bool is_quiet =
      run.streams_now < kNegligibleStreams && (record.wall >= interval / 2 || run.end_told);
  if (!record.opening && is_quiet)
    record.opening = std::min(Seconds(run.wait_seconds), record.wall);

  changed_.insert(record.id);
  if (has_traffic || report.last) note_news(run, report.last);
  end_if_due(run, now);
  return work;
}

void OpenRuns::take(const LiveJobs& live) {
  for (const LiveJobs::Job& job : live.jobs) {
    Open* run = newest(job.id);
    // A transfer can name any job.
    if (run == nullptr || run->end_told || run->record.run.kind.uid != job.uid) continue;
    Seconds& paused = run->record.run.lost.paused;
    paused = std::max(paused, job.paused);
    for (const LiveJobs::Use& use : job.uses) {
      if (use.slot_seconds == 0) continue;
      double& counted = use_of(run->record, live.resources.at(use.resource)).slot_seconds;
      counted = std::max(counted, use.slot_seconds);
      if (run->steps->empty()) run->record.wall = live.time - run->record.run.started;
      changed_.insert(run->record.id);
    }
  }
}

void OpenRuns::end_if_due(Open& run, WallTime now) {
  RunRecord& record = run.record;
  const bool is_complete = run.ended_at_gate && !run.steps->empty() && run.running_steps == 0;
  if (record.run.ended || !run.end_told || (!is_complete && now < *run.end_told + kEndWait)) return;
  record.run.ended = run.ended_at_gate.value_or(*run.end_told);
  // Between and after the steps of an allocation, nothing is measured.
  if (!run.batch_began && record.wall > Seconds(0) && run.ended_at_gate)
    record.wall = std::max(record.wall, *run.ended_at_gate - record.run.started - Seconds(1));
  changed_.insert(record.id);
  note_news(run, true);
}

void OpenRuns::advance(WallTime now) {
  for (auto at = runs_.begin(); at != runs_.end();) {
    Open& run = at->second;
    if (!run.end_told && now > run.heard + (run.record.has_class ? kSilenceAtGate : kSilence))
      run.end_told = run.heard;
    end_if_due(run, now);
    // The batch script is kept, since it tells this run from the next.
    std::erase_if(*run.steps, [&](const auto& entry) {
      return entry.second.has_ended && now > entry.second.heard + kLateReports &&
             std::get<0>(entry.first) != service::kBatchStep;
    });
    if (!run.record.run.ended || now < run.heard + kLateReports || changed_.contains(at->first)) {
      ++at;
      continue;
    }
    const std::uint32_t job = run.record.run.job;
    std::erase(by_job_.at(job), at->first);
    if (by_job_.at(job).empty()) by_job_.erase(job);
    unsaved_.erase(at->first);
    urgent_.erase(at->first);
    closed_.push_back({std::move(run.record), std::nullopt, std::move(run.minutes)});
    at = runs_.erase(at);
  }
}

void OpenRuns::visit_changed(const std::function<bool(const RunRecord&)>& teaches) {
  for (const RunId id : std::exchange(changed_, {})) {
    Open& run = runs_.at(id);
    const bool answer = teaches(run.record);
    if (std::exchange(run.record.teaches, answer) != answer) note_news(run, true);
  }
}

std::vector<SavedRun> OpenRuns::take_unsaved(bool all) {
  std::vector<SavedRun> saved = std::exchange(closed_, {});
  for (const RunId id : std::exchange(all ? unsaved_ : urgent_, {})) {
    Open& run = runs_.at(id);
    SavedRun& copy =
        saved.emplace_back(SavedRun{run.record, run.steps, std::exchange(run.minutes, {})});
    if (run.ended_at_gate) copy.record.run.ended = run.ended_at_gate;
    (all ? urgent_ : unsaved_).erase(id);
  }
  return saved;
}

}  // namespace iogate

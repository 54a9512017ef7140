#include "monitor/steer/job_table.hpp"

#include <algorithm>

namespace iogate::service {
namespace {

/// A step may be a little late with its last chance.
constexpr Seconds kLateness{1};
/// Rates over less than this part of the gap between reports would be mostly noise.
constexpr double kShortestWindow = 0.5;
/// For this many intervals, a step's average since its start is as good as a recent rate.
constexpr int kIntervalsOfYouth = 2;

bool by_name(const Traffic& left, const Traffic& right) { return left.storage < right.storage; }

bool is_unused(const Traffic& traffic) { return traffic == Traffic{traffic.storage}; }

bool is_active(const Rates& rates) {
  return rates.streams > 0 || rates.waiting > 0 || rates.read_bytes_per_second > 0 ||
         rates.write_bytes_per_second > 0;
}

std::vector<Rates> rates_between(const std::vector<Traffic>& before,
                                 const std::vector<Traffic>& after, Seconds window) {
  const Traffic nothing;
  std::vector<Rates> rates;
  rates.reserve(after.size());
  for (const Traffic& now : after) {
    const auto found = std::lower_bound(before.begin(), before.end(), now, by_name);
    const Traffic& then = found != before.end() && found->storage == now.storage ? *found : nothing;
    const auto rate = [&](double Traffic::*total) {
      return std::max(0.0, now.*total - then.*total) / window.count();
    };
    rates.push_back({.storage = now.storage,
                     .read_bytes_per_second = rate(&Traffic::read_bytes),
                     .write_bytes_per_second = rate(&Traffic::written_bytes),
                     .streams = rate(&Traffic::stream_seconds),
                     .waiting = std::min(1.0, rate(&Traffic::wait_seconds)),
                     .requests_per_second = rate(&Traffic::requests),
                     .metadata_streams = rate(&Traffic::metadata_seconds)});
  }
  return rates;
}

}  // namespace

void JobTable::add(StepUsage report, Time now) {
  Job& job = jobs_[report.job];
  // A job that is requeued keeps its id.
  if (job.ended && report.step == kBatchStep && !report.last) job = {};
  job.uid = report.uid;
  job.began = std::min(job.began, now - report.wall);
  job.ended |= report.step == kBatchStep && report.last;
  Step& step = job.steps[{report.step, report.node}];
  step.counts_until = now + (report.last ? pace_.interval : pace_.until_lost() + kLateness);
  std::erase_if(report.traffic, is_unused);
  std::sort(report.traffic.begin(), report.traffic.end(), by_name);
  update(step, std::move(report));
}

void JobTable::update(Step& step, StepUsage report) const {
  // A report that is no later than the one before is sent again after a lost connection, or is of
  // a new run.
  const bool follows = step.wall > Seconds(0) && report.wall >= step.wall;
  const Seconds window = report.wall - step.wall;
  if (follows && !report.last && window < kShortestWindow * pace_.gap_at(step.wall)) return;
  // A step that ran for part of an interval counts for that part, or a job of many short steps
  // would seem to run them all at once.
  if (follows) {
    step.rates = rates_between(step.totals, report.traffic,
                               report.last ? std::max(window, pace_.interval) : window);
  } else if (report.wall <= kIntervalsOfYouth * pace_.interval) {
    step.rates = rates_between({}, report.traffic, std::max(report.wall, pace_.interval));
  }
  step.wall = report.wall;
  step.totals = std::move(report.traffic);
}

void JobTable::expire(Time now) {
  for (auto& [id, job] : jobs_) {
    std::erase_if(job.steps, [now](const auto& entry) { return entry.second.counts_until <= now; });
  }
  std::erase_if(jobs_, [](const auto& entry) { return entry.second.steps.empty(); });
}

std::optional<std::vector<Rates>> JobTable::sum_steps(const Job& job, Time now) {
  struct Sum {
    Rates rates;
    int active_steps = 0;
  };
  std::map<std::string_view, Sum> sums;
  bool known = false;
  for (const auto& [key, step] : job.steps) {
    if (!step.rates || step.counts_until <= now) continue;
    known = true;
    for (const Rates& rates : *step.rates) {
      Sum& sum = sums[rates.storage];
      sum.rates.read_bytes_per_second += rates.read_bytes_per_second;
      sum.rates.write_bytes_per_second += rates.write_bytes_per_second;
      sum.rates.streams += rates.streams;
      sum.rates.waiting += rates.waiting;
      sum.rates.requests_per_second += rates.requests_per_second;
      sum.rates.metadata_streams += rates.metadata_streams;
      sum.active_steps += is_active(rates) ? 1 : 0;
    }
  }
  if (!known) return std::nullopt;
  std::vector<Rates> all;
  for (auto& [storage, sum] : sums) {
    sum.rates.storage = storage;
    sum.rates.waiting /= std::max(sum.active_steps, 1);
    all.push_back(std::move(sum.rates));
  }
  return all;
}

std::optional<uid_t> JobTable::owner(std::uint32_t job) const {
  const auto found = jobs_.find(job);
  return found != jobs_.end() ? std::optional(found->second.uid) : std::nullopt;
}

bool JobTable::has_ended(std::uint32_t job) const {
  const auto found = jobs_.find(job);
  return found != jobs_.end() && found->second.ended;
}

std::vector<JobUsage> JobTable::jobs(Time now) const {
  std::vector<JobUsage> all;
  all.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) {
    if (std::optional<std::vector<Rates>> rates = sum_steps(job, now)) {
      all.push_back({.job = id,
                     .uid = job.uid,
                     .measured = now - job.began,
                     .rates = std::move(*rates),
                     .has_ended = job.ended});
    }
  }
  return all;
}

}  // namespace iogate::service

#include "monitor/steer/turns.hpp"

#include <algorithm>
#include <utility>

namespace iogate::service {
namespace {

/// Every job has a turn in about this time. It divides no usual PollInterval, or each reading of
/// the load would catch the same jobs running.
constexpr Seconds kRound{0.9};
/// What a job has asked for is still served after its turn, which should be long beside that.
constexpr Seconds kShortTurn{0.35};
/// Sums of fractions and of times are not exact.
constexpr double kTiny = 1e-6;

/// A job that is `width` times as wide as what is allowed leaves that much more to be served.
Seconds turn_length(double part, double width) {
  const Seconds with_longest_pause = kShortestRun * part / Turns::kLeastPart;
  return std::max(part * kRound, std::min(with_longest_pause, kShortTurn * std::max(width, 1.0)));
}

}  // namespace

void Turns::count(JobId id, int sign) {
  const Job& job = jobs_.at(id);
  const auto enter = [&](Line& line, Time time) {
    if (sign > 0) line.emplace(std::pair(time, job.flip), id);
    if (sign < 0) line.erase({time, job.flip});
  };
  Line& line = job.is_paused ? paused_ : running_;
  enter(line, job.until);
  if (job.is_paused) enter(longest_paused_, job.since);
  double& streams = job.is_paused ? paused_streams_ : running_streams_;
  streams = line.empty() ? 0 : streams + sign * job.streams;
}

void Turns::flip(JobId id, double part, Time now) {
  count(id, -1);
  Job& job = jobs_.at(id);
  const Seconds turn = turn_length(part, job.streams / std::max(allowed_, kTiny));
  job.is_paused = !job.is_paused;
  job.since = now;
  job.flip = ++flips_;
  job.until = now + (job.is_paused ? turn * (1 - part) / part : turn);
  count(id, 1);
}

void Turns::advance(Time now) {
  const Seconds passed = now - std::exchange(counted_until_, now);
  // Streams that went unused are not saved up, and no more than one round is ever paid for.
  excess_ = std::clamp(excess_ + (running_streams_ - allowed_) * passed.count(), 0.0,
                       (running_streams_ + paused_streams_) * kRound.count());
}

void Turns::update(JobId job, double streams, Time now) {
  advance(now);
  const auto [found, is_new] =
      jobs_.try_emplace(job, Job{.since = now, .until = now, .flip = ++flips_});
  if (!is_new) count(job, -1);
  found->second.streams = streams;
  if (streams > 0) return count(job, 1);
  jobs_.erase(found);
}

void Turns::allow(double streams, Time now) {
  advance(now);
  allowed_ = streams;
}

std::pair<Time, JobId> Turns::next_pause() const {
  if (running_.empty() || running_streams_ + paused_streams_ <= allowed_ + kTiny)
    return {Time::max(), 0};
  const JobId id = running_.begin()->second;
  const Job& job = jobs_.at(id);
  const bool others_suffice = running_streams_ - job.streams >= allowed_ - kTiny;
  return {others_suffice ? std::min(job.until, job.since + kShortestRun) : job.until, id};
}

std::pair<Time, JobId> Turns::next_resume() const {
  if (paused_.empty()) return {Time::max(), 0};
  const JobId id = paused_.begin()->second;
  const double unused = allowed_ - running_streams_;
  if (jobs_.at(id).streams <= unused + kTiny) return {counted_until_, id};
  // A job that does not fit runs when the streams that have stood unused make up for the last such.
  const Time paid_at = unused > kTiny ? counted_until_ + Seconds(excess_ / unused) : Time::max();
  const JobId longest = longest_paused_.begin()->second;
  return std::min(std::pair(paid_at, id),
                  std::pair(jobs_.at(longest).since + kLongestPause, longest));
}

Time Turns::decide(const PartOf& part_of, Time now, std::vector<JobId>& changed) {
  advance(now);
  for (const Time soon = now + Seconds(kTiny);;) {
    const auto pause = next_pause();
    const auto [time, id] = pause.first <= soon ? pause : std::min(pause, next_resume());
    if (time > soon) return time;
    changed.push_back(id);
    flip(id, std::clamp(part_of(id), kLeastPart, 1.0), now);
  }
}

}  // namespace iogate::service

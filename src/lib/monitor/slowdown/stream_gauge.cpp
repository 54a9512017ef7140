#include "monitor/slowdown/stream_gauge.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::slowdown {
namespace {

/// Less waiting than this is mostly the error of a node's samples.
constexpr double kLeastStreamSeconds = 0.05;
/// A few loggers say nothing about the storage.
constexpr double kLeastStreams = 0.25;
/// A stream that got no answer is taken to have been half way to one.
constexpr double kLeastRequests = 0.5;
constexpr int kIntervalsUntilLost = 3;
/// The usual speeds rise if the last few readings were faster by more than noise.
constexpr double kRecentGain = 0.5;
constexpr double kNoise = 0.05;
/// A slowdown of no more streams than were once calm has its cause elsewhere, such as a failover.
/// It becomes the usual speed in about this time.
constexpr Seconds kForgettingTime = std::chrono::minutes(30);

}  // namespace

void StreamGauge::add(StepId id, CostKey kind, const Work& work, bool has_ended, Time now) {
  if (work.stream_seconds == 0 && !steps_.contains(id)) return;
  Step& step = steps_[id];
  step.heard = now;
  step.unused = {step.unused.length + work.length, step.unused.stream_seconds + work.stream_seconds,
                 step.unused.requests + work.requests, step.unused.bytes + work.bytes};
  if (!has_ended && step.unused.length < pace_.shortest / 2) return;
  const Work whole = std::exchange(step.unused, {});
  count(step, whole, has_ended);
  sample(id, kind, whole);
  if (has_ended) ended_.push_back(id);
}

// A step is taken to go on as it has. What that turns out to be wrong by is made up for in the next
// readings, so their mean is exact even for jobs that end before they have been counted. The time
// before a step's first report waits for its end, or a wave of starts would seem larger than it is.
void StreamGauge::count(Step& step, const Work& work, bool has_ended) {
  const double seconds = work.length.count();
  const double missed = step.uncounted + work.stream_seconds - step.streams * seconds;
  const double streams = has_ended ? 0 : work.stream_seconds / seconds;
  step.uncounted = std::clamp(missed, 0.0, streams * pace_.shortest.count() * 2);
  arrears_ += missed - step.uncounted;
  streams_ += streams - std::exchange(step.streams, streams);
  step.bytes_per_second = has_ended ? 0 : work.bytes / seconds;
}

void StreamGauge::sample(StepId id, CostKey kind, const Work& work) {
  if (work.stream_seconds < kLeastStreamSeconds) return;
  fresh_streams_ += work.stream_seconds / std::max(work.length, pace_.shortest).count();
  const double requests = std::max(work.requests, kLeastRequests);
  // Look-ups have no bytes, and neither have some kinds of asynchronous IO.
  const std::array amounts{requests, work.bytes > 0 ? work.bytes : requests};
  for (std::size_t i = 0; i < measures_.size(); ++i) {
    measures_.at(i).samples.push_back(
        {id, kind, std::log(amounts.at(i) / work.stream_seconds), work.stream_seconds});
  }
}

bool StreamGauge::advance(Time now) {
  const Seconds passed = now - reading_.taken;
  const bool has_news = fresh_streams_ >= std::max(streams_ / 2, kLeastStreams);
  if (passed < (has_news ? pace_.shortest : pace_.interval)) return false;

  const double streams = std::max(streams_ + arrears_ / pace_.interval.count(), 0.0);
  arrears_ *= std::max(1 - passed / pace_.interval, 0.0);
  reading_.streams = streams;
  compare_speeds(std::min(passed, pace_.interval));
  drop_steps(now);
  reading_ = {.streams = streams,
              .bytes_per_second = streams_ > 0 ? bytes_per_second_ * streams / streams_ : 0,
              .slowdown = std::exp(std::max(shortfall_, 0.0)),
              .speed = std::exp(revisions_ - shortfall_),
              .taken = now};
  return true;
}

/// It also works out the sums anew, since those of fractions do not return to exactly 0.
void StreamGauge::drop_steps(Time now) {
  for (const auto& [id, step] : steps_) {
    if (step.heard + kIntervalsUntilLost * pace_.interval < now) ended_.push_back(id);
  }
  for (const StepId id : std::exchange(ended_, {})) {
    steps_.erase(id);
    for (Measure& measure : measures_) measure.usual.forget(id);
  }
  streams_ = bytes_per_second_ = 0;
  for (const auto& [id, step] : steps_) {
    streams_ += step.streams;
    bytes_per_second_ += step.bytes_per_second;
  }
}

void StreamGauge::compare_speeds(Seconds passed) {
  if (std::exchange(fresh_streams_, 0) < kLeastStreams) {
    for (Measure& measure : measures_) measure.samples.clear();
    if (streams_ >= kLeastStreams) return;
    for (Measure& measure : measures_) measure.usual.rest();
    shortfall_ = recent_shortfall_ = 0;
    return;
  }
  const auto compare = [](Measure& measure) {
    return measure.usual.compare(std::exchange(measure.samples, {}));
  };
  const double by_requests = compare(measures_[0]);
  const double by_bytes = compare(measures_[1]);
  // The part on which they agree.
  shortfall_ = std::clamp(0.0, std::min(by_requests, by_bytes), std::max(by_requests, by_bytes));
  recent_shortfall_ = std::lerp(recent_shortfall_, shortfall_, kRecentGain);

  if (recent_shortfall_ < -kNoise) revise_usual(-recent_shortfall_ - kNoise);
  if (std::max(shortfall_, recent_shortfall_) < std::log(kCalm))
    calm_streams_ = std::max(calm_streams_, reading_.streams);
  if (shortfall_ > 0 && reading_.streams <= kCalm * calm_streams_)
    revise_usual(-shortfall_ * (passed / kForgettingTime));
}

void StreamGauge::revise_usual(double change) {
  for (Measure& measure : measures_) measure.usual.shift(change);
  shortfall_ += change;
  recent_shortfall_ += change;
  revisions_ += change;
  // What passed for calm was not.
  if (change > 0) calm_streams_ = std::min(calm_streams_, reading_.streams);
}

Json StreamGauge::save() const {
  return Json::object({{"requests", measures_[0].usual.save()},
                       {"bytes", measures_[1].usual.save()},
                       {"revisions", revisions_},
                       {"calm_streams", calm_streams_}});
}

void StreamGauge::restore(const Json& saved) {
  measures_[0].usual.restore(saved["requests"]);
  measures_[1].usual.restore(saved["bytes"]);
  revisions_ = std::clamp(saved["revisions"].number().value_or(0), -100.0, 100.0);
  calm_streams_ = saved["calm_streams"].number().value_or(0);
}

}  // namespace iogate::slowdown

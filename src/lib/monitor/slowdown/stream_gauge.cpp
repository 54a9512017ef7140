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
constexpr double kTellingRequests = 8;
/// A client gets this far without an answer, as it connects and asks.
constexpr double kUnansweredRequests = 2;
constexpr double kUnansweredBytes = 65536;
/// In report intervals. By then every step has said that it got nothing.
constexpr double kLongestSilence = 1.5;
constexpr Seconds kShortestSpan{0.001};
/// The usual speeds rise if the last few readings were faster by more than noise.
constexpr double kRecentGain = 0.5;
constexpr double kNoise = 0.05;
/// The two measures of one reading may differ by so much through chance.
constexpr double kDiscord = 0.3;
/// In report intervals.
constexpr double kCalmTrial = 2;
/// A slowdown of no more streams than were once calm has its cause elsewhere, such as a failover.
/// It becomes the usual speed in about this time.
constexpr Seconds kForgettingTime = std::chrono::minutes(30);

}  // namespace

void StreamGauge::set_pace(const service::ReportPace& pace) {
  pace_ = pace;
  timeline_ = {2 * pace.interval, pace.shortest / 3};
}

void StreamGauge::add(StepId id, CostKey kind, const Work& work, bool has_ended, Time now) {
  if (work.stream_seconds == 0 && !steps_.contains(id)) return;
  Step& step = steps_[id];
  step.heard = now;
  if (work.requests > kUnansweredRequests || work.bytes > kUnansweredBytes) served_ = now;
  step.unused.add(work);
  if (!has_ended && step.unused.length < pace_.shortest / 2) return;
  const Work whole = std::exchange(step.unused, {});
  const double seconds = std::max(whole.length, kShortestSpan).count();
  timeline_.extend(now, streams_);
  timeline_.correct(now - Seconds(seconds), whole.stream_seconds / seconds - step.streams);
  const double streams = has_ended ? 0 : whole.stream_seconds / seconds;
  streams_ += streams - std::exchange(step.streams, streams);
  step.bytes_per_second = has_ended ? 0 : whole.bytes / seconds;
  // A crawling stream, or one that runs in turns, takes a while to make enough requests.
  step.unsampled.add(whole);
  if (has_ended || step.unsampled.requests >= kTellingRequests ||
      step.unsampled.length >= pace_.interval * 0.8)
    sample(id, kind, std::exchange(step.unsampled, {}), now);
  if (has_ended) ended_.push_back(id);
}

void StreamGauge::sample(StepId id, CostKey kind, const Work& work, Time now) {
  if (work.stream_seconds < kLeastStreamSeconds) return;
  fresh_streams_ += work.stream_seconds / std::max(work.length, pace_.shortest).count();
  spans_.push_back({now - work.length, now, work.stream_seconds});
  const double duty =
      std::min(work.stream_seconds / std::max(work.length, kShortestSpan).count(), 1.0);
  const std::array amounts{std::max(work.requests, kLeastRequests), work.bytes};
  for (std::size_t i = 0; i < measures_.size(); ++i) {
    if (amounts.at(i) == 0) continue;
    measures_.at(i).samples.push_back(
        {id, kind, std::log(amounts.at(i) / work.stream_seconds), work.stream_seconds, duty});
  }
}

bool StreamGauge::advance(Time now) {
  const Seconds passed = now - reading_.taken;
  const bool has_news = fresh_streams_ >= std::max(streams_ / 2, kLeastStreams);
  if (passed < (has_news ? pace_.shortest : pace_.interval)) return false;

  timeline_.extend(now, streams_);
  reading_.crowd = fresh_streams_ >= kLeastStreams ? crowd_of_samples() : 0;
  spans_.clear();
  compare_speeds(std::min(passed, pace_.interval));
  drop_steps(now);
  // Jobs that end before their first report show only in hindsight.
  reading_.streams =
      std::max(streams_, timeline_.mean(now - 2 * pace_.shortest, now - pace_.shortest));
  reading_.bytes_per_second = streams_ > 0 ? bytes_per_second_ * reading_.streams / streams_ : 0;
  reading_.slowdown = std::exp(std::max(shortfall_, 0.0));
  reading_.speed = std::exp(revisions_ - shortfall_);
  if (streams_ <= kFewStreams || reading_.taken == Time()) served_ = now;
  reading_.is_stalled = now - served_ > kLongestSilence * pace_.interval;
  reading_.calm_streams = calm_streams_;
  reading_.taken = now;
  return true;
}

double StreamGauge::crowd_of_samples() const {
  double sum = 0;
  double weight = 0;
  for (const Span& span : spans_) {
    sum += span.stream_seconds * timeline_.mean(span.begin, span.end);
    weight += span.stream_seconds;
  }
  return sum / weight;
}

/// It also works out the sums anew, since those of fractions do not return to exactly 0.
void StreamGauge::drop_steps(Time now) {
  for (const auto& [id, step] : steps_) {
    if (step.heard + pace_.until_lost() < now) ended_.push_back(id);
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

/// The part on which the two measures agree. The rest is the jobs' own doing, and becomes usual, or
/// it would hide a later slowdown of that size.
double StreamGauge::agreed_shortfall() {
  const auto compare = [](Measure& measure) {
    return measure.usual.compare(std::exchange(measure.samples, {}));
  };
  // Look-ups have no bytes, and neither has a server that hangs.
  if (measures_[1].samples.empty()) return compare(measures_[0]);
  const std::array own{compare(measures_[0]), compare(measures_[1])};
  const double agreed = std::clamp(0.0, std::ranges::min(own), std::ranges::max(own));
  for (std::size_t i = 0; i < own.size(); ++i) {
    const double rest = own.at(i) - agreed;
    measures_.at(i).usual.shift(kRecentGain * (std::clamp(rest, -kDiscord, kDiscord) - rest));
  }
  return agreed;
}

void StreamGauge::compare_speeds(Seconds passed) {
  if (std::exchange(fresh_streams_, 0) < kLeastStreams) {
    for (Measure& measure : measures_) measure.samples.clear();
    if (streams_ >= kLeastStreams) return;
    for (Measure& measure : measures_) measure.usual.rest();
    shortfall_ = recent_shortfall_ = 0;
    return;
  }
  shortfall_ = agreed_shortfall();
  recent_shortfall_ = std::lerp(recent_shortfall_, shortfall_, kRecentGain);

  if (recent_shortfall_ < -kNoise) revise_usual(-recent_shortfall_ - kNoise);
  note_calm(passed);
  if (reading_.crowd > std::max(kCalm * calm_streams_, kFewStreams)) return;
  // The first readings are averaged, so that no single one decides what is usual.
  const double gain = std::max(passed / kForgettingTime, 1 / ++calm_readings_);
  if (shortfall_ > 0) revise_usual(-shortfall_ * gain);
}

/// A cache takes a while to thrash, so a larger crowd counts only once it has stayed calm.
void StreamGauge::note_calm(Seconds passed) {
  const bool is_calm = std::max(shortfall_, recent_shortfall_) + forgotten_ < std::log(kCalm);
  if (is_calm && calm_streams_ == 0) calm_streams_ = reading_.crowd;
  if (!is_calm || reading_.crowd <= calm_streams_) return trial_.reset();
  // A flood's first batches must not keep its full width from being tried.
  if (!trial_ || reading_.crowd > kCalm * kCalm * trial_->streams)
    trial_ = {reading_.crowd, -passed};
  trial_ = {std::min(trial_->streams, reading_.crowd), trial_->length + passed};
  if (trial_->length >= kCalmTrial * pace_.interval)
    calm_streams_ = std::exchange(trial_, std::nullopt)->streams;
}

void StreamGauge::revise_usual(double change) {
  for (Measure& measure : measures_) measure.usual.shift(change);
  shortfall_ += change;
  recent_shortfall_ += change;
  revisions_ += change;
  if (change > 0 || reading_.crowd > kFewStreams) forgotten_ = std::max(forgotten_ - change, 0.0);
  // What passed for calm was not.
  if (change > 0) calm_streams_ = std::min(calm_streams_, reading_.crowd);
}

Json StreamGauge::save() const {
  return Json::object({{"requests", measures_[0].usual.save()},
                       {"bytes", measures_[1].usual.save()},
                       {"revisions", revisions_},
                       {"forgotten", forgotten_},
                       {"calm_streams", calm_streams_},
                       {"calm_readings", calm_readings_}});
}

void StreamGauge::restore(const Json& saved) {
  measures_[0].usual.restore(saved["requests"]);
  measures_[1].usual.restore(saved["bytes"]);
  revisions_ = std::clamp(saved["revisions"].number().value_or(0), -100.0, 100.0);
  forgotten_ = saved["forgotten"].number().value_or(0);
  calm_readings_ = saved["calm_readings"].count<int>();
  calm_streams_ = saved["calm_streams"].number().value_or(0);
}

}  // namespace iogate::slowdown

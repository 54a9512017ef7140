#pragma once

// Turns what steps have done on one server into readings: how many streams are open, and how much
// they are slowed. An SE has one gauge for its data and one for its metadata.

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include "common/service/report_pace.hpp"
#include "monitor/slowdown/felt.hpp"
#include "monitor/slowdown/timeline.hpp"
#include "monitor/slowdown/usual_speeds.hpp"

namespace iogate::slowdown {

class StreamGauge {
 public:
  /// What one step did between two of its reports.
  struct Work {
    Seconds length{0};
    double stream_seconds = 0;
    double requests = 0;
    double bytes = 0;

    void add(const Work& later) {
      length += later.length;
      stream_seconds += later.stream_seconds;
      requests += later.requests;
      bytes += later.bytes;
    }
  };

  void set_pace(const service::ReportPace& pace);
  void add(StepId id, CostKey kind, const Work& work, bool has_ended, Time now);
  /// Takes a reading once half of the streams have been heard from, or an interval has passed.
  /// Returns whether it has.
  bool advance(Time now);
  const Felt& reading() const { return reading_; }

  Json save() const;
  void restore(const Json& saved);

 private:
  struct Step {
    /// Too little, so far, to show its streams, and to show their speed.
    Work unused{};
    Work unsampled{};
    double streams = 0;
    double bytes_per_second = 0;
    Time heard{};
  };
  /// A slowdown lowers both the bytes and the requests of a stream. A job that turns from long
  /// reads to seeks lowers only the first.
  struct Measure {
    UsualSpeeds usual;
    std::vector<UsualSpeeds::Sample> samples;
  };

  /// The time of one sample.
  struct Span {
    Time begin;
    Time end;
    double stream_seconds = 0;
  };

  /// More streams than were ever calm, and for how long they have been.
  struct Trial {
    double streams = 0;
    Seconds length{0};
  };

  void sample(StepId id, CostKey kind, const Work& work, Time now);
  double crowd_of_samples() const;
  void drop_steps(Time now);
  double agreed_shortfall();
  void compare_speeds(Seconds passed);
  void note_calm(Seconds passed);
  void revise_usual(double change);

  service::ReportPace pace_;
  std::unordered_map<StepId, Step> steps_;
  std::vector<StepId> ended_;
  /// The sums over `steps_`, and the streams of the samples that no reading has used.
  double streams_ = 0;
  double bytes_per_second_ = 0;
  double fresh_streams_ = 0;
  /// When a stream was last served, or too few were open to tell.
  Time served_{};
  Timeline timeline_{pace_.interval, pace_.interval};
  std::vector<Span> spans_;

  std::array<Measure, 2> measures_;
  /// These three are logarithms. The last is the sum of all revisions of the usual speeds.
  double shortfall_ = 0;
  double recent_shortfall_ = 0;
  double revisions_ = 0;
  /// By how much the usual speeds have been lowered, as a logarithm. Streams that are calm only
  /// thanks to that do not count below, or each step down would make room for the next.
  double forgotten_ = 0;
  /// The most that have been served without a slowdown.
  double calm_streams_ = 0;
  std::optional<Trial> trial_;
  /// The readings of no more streams than that.
  double calm_readings_ = 0;
  Felt reading_;
};

}  // namespace iogate::slowdown

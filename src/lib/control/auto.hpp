#pragma once

#include "control/file_rate.hpp"
#include "control/peak.hpp"

namespace iogate::control {

/// Finds and follows the budget at which throughput peaks, without taking the load past High.
/// doc/controllers.md has the equations.
class AutoController final : public Controller {
 public:
  AutoController(const Config& config, const ResourceConfig& own);

  Advice update(const Observation& observation, Time now) override;
  Json save() const override;
  void restore(const Json& saved) override;

 private:
  /// The factor by which the concurrency should change, and what says so.
  struct Room {
    enum class Source { kLoad, kCurve, kNoLimitSeen, kNoThroughput };
    double factor = 1;
    Source source = Source::kLoad;
  };

  double load_for_gate(double load, double streams, const Usage& usage);
  void learn_gap(const Usage& usage);
  void learn_slots_per_stream(const SteadyPeriod& period);
  void learn_curve(const SteadyPeriod& period, const Usage& usage);
  Room room(const SteadyPeriod& period) const;
  double wanted_budget(const SteadyPeriod& period, double factor, double job) const;
  double largest_step(const SteadyPeriod& period, int jobs) const;
  void decide(const SteadyPeriod& period, const Usage& usage);
  std::string explain(const SteadyPeriod& period, Room::Source source) const;

  double least_;
  double most_;
  double high_;
  double budget_;
  std::string reason_;
  /// The whole jobs' worth of slots that stand empty between one job's end and the next one's
  /// start.
  double gap_ = 0;
  // Fading sums.
  double recent_slots_ = 0;
  double recent_streams_ = 0;
  /// Whether the last step up was cut short. Each poll is then a period.
  bool climbing_ = true;
  /// The periods in a row in which streams were known though the curve is by slots, or the reverse.
  int odd_periods_ = 0;
  PeriodSplitter periods_;
  PeakFinder peak_;
  SureLoad sure_load_;
  FileRateController file_rate_;
};

}  // namespace iogate::control

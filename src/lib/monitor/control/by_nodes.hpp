#pragma once

// Controller=auto for Monitor=nodes. The Estimator's optimum limits the streams only once they have
// been seen to slow down. Until then they grow in batches. doc/nodes.md has the rules.

#include "common/service/report_pace.hpp"
#include "monitor/control/downward_probe.hpp"
#include "monitor/control/estimator.hpp"
#include "monitor/control/room_rules.hpp"

namespace iogate::control {

class NodesController final : public Controller {
 public:
  NodesController(const Config& config, const ResourceConfig& own);

  Advice update(const Observation& observation, Time now) override;
  Json save() const override;
  void restore(const Json& saved) override;

 private:
  Advice wait_for_answers(const slowdown::Felt& felt, const Usage& usage, double part_of_interval);
  bool tells_of_peak(const slowdown::Felt& felt, const Usage& usage) const;
  void weigh_evidence(const slowdown::Felt& felt, bool is_wanted);
  void follow_optimum(const slowdown::Felt& felt, double part_of_interval);
  void note_collapse(const slowdown::Felt& felt, double estimate, double part_of_interval);
  /// The streams that serve the cluster best. Infinite without a slowdown.
  double aim(const Usage& usage) const;
  /// The most streams that are safe to try next.
  double next_batch(double aim) const;
  void follow_charges(const Usage& usage, double fill, bool is_unused, double part_of_interval);
  std::string explain(double aim, double batch) const;

  double least_;
  double most_;
  double first_batch_;
  service::ReportPace pace_;
  /// On a plateau that others share, more streams win a larger part of it, though too little for a
  /// probe to show. So the optimum is where more of them lose.
  Estimator estimator_{0, CurveFit::Shapes::kForNodes};
  /// At the latest reading that it was given.
  double fitted_speed_ = kVast;
  DownwardProbe downward_;
  /// The estimate, except that it rises only gradually, and by how much it may next.
  double optimum_ = kVast;
  double rise_ = 0;
  /// The fewest streams that took twice their usual time in the last collapse, and the intervals in
  /// which jobs have waited since.
  std::optional<double> collapsed_at_;
  double since_collapse_ = 0;
  std::optional<Time> updated_;
  /// The most streams that have been open. Any past the optimum count only while they are.
  double reached_ = 0;
  /// At any time, and at the latest reading.
  bool has_slowed_ = false;
  bool is_calm_ = true;
  /// The fewest that any reading has had.
  std::optional<double> fewest_seen_;
  /// The intervals for which jobs have been held to get a reading of fewer.
  double tried_for_ = 0;
  double speed_before_trial_ = 1;
  /// The intervals of an outage since the latest start, and the starts until then.
  double stalled_for_ = 0;
  std::uint64_t started_ = 0;
  double mean_streams_ = 0;
  double mean_slots_ = 0;
  /// A job that reads in bursts is charged for its peaks, and so for more than its streams.
  double slots_per_stream_ = 1;
  /// The multiple of the aim that the streams may reach if each new job opens one.
  double margin_ = kOverfull;
};

}  // namespace iogate::control

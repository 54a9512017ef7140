#pragma once

#include "monitor/control/curve_fit.hpp"
#include "monitor/control/series.hpp"

namespace iogate::control {

/// It stands for no limit, and keeps quotients finite.
inline constexpr double kVast = 1e9;

/// Says how many streams an SE serves best. It averages readings into points, and fits a curve to
/// them.
class Estimator {
 public:
  struct Reading {
    double streams = 0;
    double throughput = 0;
    /// Over High, and 0 if the monitor gives none.
    double load = 0;
    /// The caller will follow dip().
    bool may_dip = false;
  };

  /// See CurveFit::optimum().
  explicit Estimator(double least_gain = kGainAtPeak,
                     CurveFit::Shapes shapes = CurveFit::Shapes::kUsual)
      : least_gain_(least_gain), fit_(shapes) {}

  /// `is_wanted` says that more streams would be opened if they were allowed.
  void add(const Reading& reading, bool is_wanted);
  /// Whether it asks for somewhat more streams than the optimum, to see what they gain.
  bool is_probing() const;
  /// The streams that it asks for during a dip. Far out on a plateau, no small step shows the knee.
  std::optional<double> dip() const {
    return dip_points_ > 0 ? std::optional(dipped_from_ / 2) : std::nullopt;
  }
  /// Infinite while no peak is known.
  double optimum() const { return optimum_; }
  /// The streams past which 1% more of them are expected to lose `loss` percent of throughput.
  double harmful_from(double loss) const { return fit_.optimum(-loss); }
  /// Whether streams were open at the latest point, and yet nothing moved.
  bool is_stalled() const { return last_.streams > 0 && last_.throughput == 0; }

  Json save() const { return fit_.save(); }
  void restore(const Json& saved);

 private:
  using Point = CurveFit::Point;

  bool has_other_capacity(const Point& before, const Point& point) const;
  void take(const Point& point, bool is_wanted);
  void plan_dip(const Point& point);

  double least_gain_;
  CurveFit fit_;
  double optimum_ = fit_.optimum(least_gain_);
  Scatter streams_scatter_;
  Scatter throughput_scatter_;
  Scatter peak_scatter_;
  /// The readings of the next point.
  Reading sum_;
  int count_ = 0;
  Point last_;
  /// The mean of the latest points that are alike, and their number.
  Point level_;
  int repeats_ = 0;
  /// Counts the points from one probe to the next.
  int phase_ = 0;
  /// One stream's speed at the best point so far.
  double fastest_ = 0;
  /// The optimum as the latest dip began, and the points that are left of it.
  double dipped_from_ = 0;
  int dip_points_ = 0;
};

}  // namespace iogate::control

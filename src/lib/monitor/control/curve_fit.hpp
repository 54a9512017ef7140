#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/util/json.hpp"

namespace iogate::control {

/// A curve's peak is where 1% more streams gain less than this many percent of throughput. It is
/// over 0 so that a plateau has a peak too, which leaves the cores to other jobs.
inline constexpr double kGainAtPeak = 0.07;

/// Weighs candidate curves of throughput against streams by how well they explain what is measured.
class CurveFit {
 public:
  struct Point {
    /// Both are positive.
    double streams = 0;
    double throughput = 0;
    /// The relative standard error of their ratio.
    double error = 0;
    /// The streams at which the site's load would read High.
    std::optional<double> peak_by_load{};
  };

  /// The nodes also get cliffs that end on a floor, as a cache thrashes, and a crowded plateau.
  /// With a site's figures, two clusters would then split an SE less evenly.
  enum class Shapes { kUsual, kForNodes };

  explicit CurveFit(Shapes wanted = Shapes::kUsual);
  /// The fit to a curve that is the same for all `points`, of which there is at least one. Their
  /// loads do not count, and no place of the peak is likelier than another.
  explicit CurveFit(std::span<const Point> points);

  void add(const Point& point);
  /// The streams past which 1% more of them gain less than `least_gain` percent, on the weighted
  /// mean of the curves. Infinite before the first point, and if the peak is beyond all candidates.
  double optimum(double least_gain) const;

  Json save() const;
  void restore(const Json& saved);

 private:
  struct Candidate {
    double weight = 0;
    /// The logarithm of one stream's speed on idle storage, and the variance of that.
    double speed = 0;
    double variance = 0;
  };

  static Candidate after_seeing(const Candidate& before, double speed, double noise);
  double peak_of(std::size_t candidate) const;
  /// The chance of the candidate's peak, if the peak is somewhere around `centre`.
  double chance_of(std::size_t candidate, double centre) const;

  /// For each shape, one for each place of the peak, and one whose peak follows the load.
  std::vector<Candidate> candidates_;
  std::size_t best_ = 0;
  std::optional<double> place_by_load_;
};

}  // namespace iogate::control

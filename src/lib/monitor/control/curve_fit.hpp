#pragma once

#include <optional>
#include <vector>

#include "common/util/json.hpp"

namespace iogate::control {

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

  CurveFit();

  void add(const Point& point);
  /// The streams past which more of them gain next to nothing, on the weighted mean of the curves.
  /// Infinite before the first point, and if the peak is beyond all candidates.
  double optimum() const;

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

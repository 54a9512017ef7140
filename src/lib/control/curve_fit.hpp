#pragma once

#include <array>
#include <optional>
#include <vector>

#include "util/json.hpp"

namespace iogate::control {

/// Learns how throughput depends on concurrency. It keeps a bank of candidate curves, each a shape
/// with a knee, and weighs them by how well they have predicted the readings (Bayes' rule). Each
/// candidate tracks its own speed per stream with a Kalman filter.
class CurveFit {
 public:
  static constexpr int kKnees = 96;

  struct Point {
    /// Both are positive.
    double concurrency = 0;
    double throughput = 0;
    /// Of the logarithm of their ratio.
    double variance = 0;
  };

  /// What may have happened since the last point.
  struct Change {
    /// The chance that the knee has moved.
    double jump = 0;
    /// The chance that the whole curve is another.
    double upheaval = 0;
    /// The variance added to the logarithm of the speed per stream.
    double drift = 0;
    /// There is reason to think that the peak is at this concurrency or a little above.
    std::optional<double> hint{};
    /// The knee may have gone back to where the peak is at this concurrency, with this chance.
    double former_peak = 1;
    double comeback = 0;
  };

  /// A curve counts as flat where its relative gain in throughput per relative gain in concurrency
  /// is down to `flat`.
  explicit CurveFit(double flat) : flat_(flat) {}

  void add(const Point& point, const Change& change);
  /// Takes the knee to have most likely moved by `factor`.
  void scale(double factor);
  bool empty() const { return rows_.empty(); }
  /// Where the candidates, on average, turn flat. Needs a point.
  double peak() const;
  /// The standard deviation of the logarithm of the peak among the candidates.
  double doubt() const;

  /// Keeps the likeliest candidates.
  Json save() const;
  void restore(const Json& saved);

 private:
  struct Candidate {
    double weight = 0;
    /// The logarithm of the throughput per stream on idle storage, and its variance.
    double speed = 0;
    double variance = 0;
  };
  using Row = std::array<Candidate, kKnees>;

  /// The weight, mean and variance of several candidates taken as one.
  class Blend {
   public:
    void add(double weight, double value, double variance);
    Candidate result() const;

   private:
    double weight_ = 0;
    double first_ = 0;
    double second_ = 0;
  };

  void follow(double position);
  void allow_for(const Change& change);
  void weigh(double variance);
  double mean_slope(int at) const;
  void find_peak();

  double flat_;
  /// One row for each shape.
  std::vector<Row> rows_;
  // Concurrencies are kept as steps on a logarithmic grid.
  /// The step of the first knee in each row.
  int origin_ = 0;
  double peak_ = 0;
  /// The last point, and the logarithm of its speed per stream.
  double position_ = 0;
  double speed_ = 0;
};

}  // namespace iogate::control

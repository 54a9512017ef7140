#pragma once

#include "control/curve_fit.hpp"
#include "control/first_climb.hpp"
#include "control/prober.hpp"

namespace iogate::control {

/// Says at what concurrency to run: at the peak of the fitted curve, or above it to learn more.
/// Concurrency is in streams if the monitor counts them, or else in slots.
class PeakFinder {
 public:
  explicit PeakFinder(bool by_streams = false);

  /// `period` has a throughput. `jobs` are running, and the load reads `high` at its limit.
  void learn(const SteadyPeriod& period, int jobs, double high);

  bool by_streams() const { return by_streams_; }
  /// Empty until there is a curve.
  std::optional<double> peak() const;
  /// Empty while the load is a better guide than the curve.
  std::optional<double> aim() const { return aim_; }

  Json save() const;
  void restore(const Json& saved);

 private:
  struct Best {
    double throughput = 0;
    double concurrency = 0;
  };
  /// The logarithms of a load and of the concurrency at which it was read.
  struct Reference {
    double load = 0;
    double concurrency = 0;
  };

  std::optional<Estimate> own_throughput(const SteadyPeriod& period, const Estimate& total);
  double steadied(const SteadyPeriod& period);
  std::optional<double> follow_load(const SteadyPeriod& period, double high);
  std::optional<double> choose_aim(const SteadyPeriod& period, double throughput, double high,
                                   int jobs);

  bool by_streams_;
  CurveFit fit_;
  std::optional<double> aim_;
  Best best_;
  /// The throughput of other clients, which the slots do not explain.
  double baseline_ = 0;
  bool above_baseline_ = true;
  /// The mean concurrency since it last moved, and the polls in that mean.
  double station_ = 0;
  double station_polls_ = 0;
  std::optional<Reference> reference_;
  Prober prober_;
  FirstClimb first_climb_;
};

}  // namespace iogate::control

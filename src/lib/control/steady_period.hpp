#pragma once

#include "control/averager.hpp"
#include "control/controller.hpp"

namespace iogate::control {

/// A run of polls in which nothing moved, averaged, with each reading set beside the slots that
/// were in use when it was taken.
struct SteadyPeriod {
  int polls = 0;
  /// In use when the load and the streams were read.
  double slots = 0;
  std::optional<Estimate> load;
  std::optional<Estimate> streams;
  std::optional<Estimate> throughput;
  /// What produced the throughput: the streams if they are known, or else the slots.
  Estimate concurrency;
  /// The relative error in that, because it was changing and the lag is not known exactly.
  double skew = 0;
  /// The polls by which readings are taken to be late.
  double lag = 0;
  /// The part of the running jobs that ends in one poll.
  double turnover = 0;
  /// Whether a job waited that a larger budget would have let start.
  bool wanted = false;
  /// Whether the throughput is all that of other clients.
  bool idle = true;
};

/// Cuts the stream of polls into periods.
class PeriodSplitter {
 public:
  /// `seen` has a load or a throughput. `past_knee` says that throughput may not follow the slots.
  void add(const Observation& seen, const Usage& usage, bool past_knee);
  /// Whether the period is long enough to average out the noise, or something has moved.
  bool complete() const;
  /// Ends the period, which must have a poll, and starts the next.
  SteadyPeriod take();

  double turnover() const { return turnover_; }
  double load_noise() const { return load_.noise(); }

  Json save() const;
  void restore(const Json& saved);

 private:
  /// The polls over which a throughput reading may have been averaged, counted back from now.
  struct Window {
    std::size_t first = 0;
    std::size_t last = 0;
  };

  Window throughput_window(bool has_level) const;
  void add_throughput(const Observation& seen, double throughput);
  void count_ends(const Usage& usage);

  Recent recent_slots_;
  Recent recent_streams_;
  /// For the streams or the load, which are read at an instant.
  LagFinder level_lag_;
  LagFinder throughput_lag_;
  Averager slots_, load_, streams_, throughput_;
  /// The noise of the concurrency, before it is averaged over the window.
  Averager raw_concurrency_;
  Counter ended_;
  double turnover_ = 0;
  /// Its concurrency and skew are sums, until take() divides them.
  SteadyPeriod open_;
  int throughput_polls_ = 0;
  /// The first readings may be of a time of which nothing is known.
  int unsettled_polls_ = 3;
};

}  // namespace iogate::control

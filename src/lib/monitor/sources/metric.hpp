#pragma once

#include <map>
#include <string>
#include <vector>

#include "monitor/sources/exposition.hpp"
#include "monitor/sources/samples.hpp"

namespace iogate {

/// The series behind one figure, followed from one page to the next.
class Metric {
 public:
  /// Throws Error for a bad selector.
  Metric(std::string_view selector, Seconds rate_window)
      : selector_(selector), rate_window_(rate_window) {}

  /// One value a series, or a ratio for each set of labels, and at least one. A counter that has
  /// just appeared joins with its second sample.
  std::vector<double> values(std::string_view page, Time written, Seconds max_age);
  /// Names a gauge of the latest page that seems to be a counter. Empty if there is none.
  const std::string& warning() const { return warning_; }

 private:
  struct Track {
    Rate rate{Seconds(0)};
    Freshness freshness{};
    /// As of the latest page. Empty for a counter that has no rate yet.
    std::optional<double> value{};
    int rises = 0;
    bool has_fallen = false;
  };

  /// Takes the series' samples into `tracks_`.
  void follow(const std::vector<Series>& found, Time written, Seconds max_age);
  void watch_gauge(const Series& series, Track& track);

  SeriesSelector selector_;
  Seconds rate_window_;
  std::map<std::string, Track> tracks_;
  std::string warning_;
};

}  // namespace iogate

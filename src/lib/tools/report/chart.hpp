#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/report/units.hpp"

// Each chart is an SVG element of bounded size. The page's style sheet gives it its colours.
// A chart that would show nothing but zeros is an empty string.
namespace iogate::report {

struct Series {
  struct Value {
    double x = 0;
    double y = 0;
    /// Whether a line must not join it to the value before.
    bool after_gap = false;
  };

  /// Not negative. For lines, in order of x.
  std::vector<Value> values;
  std::size_t colour = 0;
  bool dashed = false;
};

/// A labelled level, such as a threshold.
struct Level {
  std::string label;
  double y = 0;
};

struct TimeSpan {
  Seconds from{0};
  Seconds until{0};
  /// Whether times count from 1970.
  bool calendar = false;
};

/// Where values are denser than pixels it draws their mean and, for one series, their range.
std::string line_chart(const std::vector<Series>& lines, const TimeSpan& span, Unit unit,
                       const std::vector<Level>& levels = {});

/// These two are as wide as the page, and shade the `marked` times. Where values are denser than
/// pixels, this one draws the highest.
std::string peak_chart(const std::vector<Series>& lines, const TimeSpan& span,
                       const std::vector<Level>& levels, const std::vector<TimeSpan>& marked);

struct Layer {
  /// One for each equal part of the time. All layers have as many.
  std::vector<double> values;
  std::size_t colour = 0;
};

/// The first layer is the lowest.
std::string stacked_chart(std::vector<Layer> layers, const TimeSpan& span,
                          const std::vector<TimeSpan>& marked);

std::string scatter_chart(const std::vector<Series>& clouds, Unit unit);

struct Bar {
  /// If empty, it belongs to the bar above.
  std::string label;
  double value = 0;
  std::string text;
  std::size_t colour = 0;
};

std::string bar_chart(const std::vector<Bar>& bars);

}  // namespace iogate::report

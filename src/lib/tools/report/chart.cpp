#include "tools/report/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace iogate::report {
namespace {

constexpr double kWidth = 560;
constexpr double kHeight = 230;
constexpr double kLeft = 66;
constexpr double kRight = kWidth - 28;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 24;
/// Pixels that are drawn as one point.
constexpr double kLineGrain = 2;
constexpr double kDotGrain = 4;

struct Tick {
  double value = 0;
  std::string text;
};

struct Axis {
  double least = 0;
  double most = 1;
  std::vector<Tick> ticks{};

  double part(double value) const { return (value - least) / (most - least); }
};

/// From 0 to a round number.
Axis value_axis(double most, Unit unit) {
  if (most < 1e-9) most = 1;
  const auto [size, suffix] = multiple_for(most, unit);
  const double rough = most / size / 5;
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double step = decade * (rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
  Axis axis{0, 0};
  for (int i = 0; axis.most < most; ++i) {
    axis.most = i * step * size;
    axis.ticks.push_back({axis.most, i == 0 ? "0" : fmt::format("{:.7g}{}", i * step, suffix)});
  }
  return axis;
}

Axis time_axis(const TimeSpan& span) {
  if (!span.calendar) {
    Axis axis = value_axis(span.until.count(), Unit::kSeconds);
    axis.most = std::max(span.until.count(), axis.ticks[1].value);
    if (axis.ticks.back().value > axis.most) axis.ticks.pop_back();
    return axis;
  }
  constexpr double kDay = 86400;
  Axis axis{span.from.count(), std::max(span.until.count(), span.from.count() + 1)};
  const double length = axis.most - axis.least;
  double step = std::ceil(length / 6 / kDay) * kDay;
  for (const int round : {43200, 21600, 10800, 3600, 1800, 900, 300, 120, 60, 30, 15, 5, 1}) {
    if (length / round <= 6) step = round;
  }
  const char* format = step < 60 ? "%H:%M:%S" : length < kDay ? "%H:%M" : "%d %b %H:%M";
  if (step >= kDay) format = length < 300 * kDay ? "%d %b" : "%Y-%m-%d";
  for (double n = std::ceil(axis.least / step); n * step <= axis.most; ++n) {
    axis.ticks.push_back({n * step, utc(Seconds(n * step), format)});
  }
  return axis;
}

std::string svg(double height, const std::string& content) {
  return fmt::format("<svg viewBox=\"0 0 {} {}\">{}</svg>\n", kWidth, height, content);
}

std::string text_at(double x, double y, std::string_view style, std::string_view markup) {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}" class="{}">{}</text>)", x, y, style, markup);
}

std::string path(std::string_view style, std::size_t colour, std::string_view steps) {
  return fmt::format(R"(<path class="{} c{}" d="{}"/>)", style, colour, steps);
}

struct Frame {
  Axis across;
  Axis up;

  double x(double value) const { return kLeft + across.part(value) * (kRight - kLeft); }
  double y(double value) const { return kBottom - up.part(value) * (kBottom - kTop); }

  std::string rule(std::string_view style, double value) const {
    return fmt::format(R"(<path class="{}" d="M{} {:.1f}H{}"/>)", style, kLeft, y(value), kRight);
  }

  std::string grid() const {
    std::string out;
    for (const Tick& tick : up.ticks) {
      out += rule("grid", tick.value) + text_at(kLeft - 6, y(tick.value) + 4, "end", tick.text);
    }
    for (const Tick& tick : across.ticks) {
      out += fmt::format(R"(<path class="grid" d="M{:.1f} {}v5"/>)", x(tick.value), kBottom) +
             text_at(x(tick.value), kBottom + 18, "middle", tick.text);
    }
    return out;
  }
};

/// The values that fall on one point of a line.
struct Column {
  double x = 0;
  double least = 0;
  double most = 0;
  double sum = 0;
  int count = 0;
  bool after_gap = false;
};

std::vector<Column> columns_of(const Series& line, const Frame& frame) {
  std::vector<Column> columns;
  for (const Series::Value& value : line.values) {
    const double x = std::round(frame.x(value.x) / kLineGrain) * kLineGrain;
    if (columns.empty() || columns.back().x != x) {
      const bool gap = columns.empty() || (value.after_gap && x > columns.back().x + kLineGrain);
      columns.push_back({x, value.y, value.y, 0, 0, gap});
    }
    Column& column = columns.back();
    column.least = std::min(column.least, value.y);
    column.most = std::max(column.most, value.y);
    column.sum += value.y;
    ++column.count;
  }
  return columns;
}

std::string draw_line(const Series& line, const Frame& frame, bool with_range) {
  std::string mean;
  std::string range;
  for (const Column& column : columns_of(line, frame)) {
    // "h0" leaves a dot where a value stands alone.
    mean += fmt::format("{}{} {:.1f}{}", column.after_gap ? "M" : "L", column.x,
                        frame.y(column.sum / column.count), column.after_gap ? "h0" : "");
    if (!with_range || frame.y(column.least) - frame.y(column.most) < 3) continue;
    range +=
        fmt::format("M{} {:.0f}V{:.0f}", column.x, frame.y(column.least), frame.y(column.most));
  }
  return path("range", line.colour, range) +
         path(line.dashed ? "line dashed" : "line", line.colour, mean);
}

/// Empty if there are no values.
std::optional<double> largest(const std::vector<Series>& all, double Series::Value::*coordinate) {
  std::optional<double> most;
  for (const Series& series : all) {
    for (const Series::Value& value : series.values) {
      most = std::max(most.value_or(0), value.*coordinate);
    }
  }
  return most;
}

std::string blank() { return svg(40, text_at(kWidth / 2, 24, "middle", "Not recorded")); }

}  // namespace

std::string line_chart(const std::vector<Series>& lines, const TimeSpan& span, Unit unit,
                       const std::vector<Level>& levels) {
  std::optional<double> most = largest(lines, &Series::Value::y);
  if (!most) return blank();
  for (const Level& level : levels) most = std::max(*most, 1.1 * level.y);
  const Frame frame{time_axis(span), value_axis(*most, unit)};
  const bool alone = lines.front().colour == lines.back().colour;
  std::string out = frame.grid();
  for (const Series& line : lines) out += draw_line(line, frame, alone && !line.dashed);
  for (const Level& level : levels) {
    out += frame.rule("level", level.y) +
           text_at(kWidth, frame.y(level.y) + 4, "end halo", escaped(level.label));
  }
  return svg(kHeight, out);
}

std::string scatter_chart(const std::vector<Series>& clouds, Unit unit) {
  const std::optional<double> most = largest(clouds, &Series::Value::y);
  if (!most) return blank();
  const Frame frame{value_axis(largest(clouds, &Series::Value::x).value(), Unit::kNumber),
                    value_axis(*most, unit)};
  const auto snapped = [](double pixel) { return std::round(pixel / kDotGrain) * kDotGrain; };
  std::string out = frame.grid();
  for (const Series& cloud : clouds) {
    std::set<std::pair<double, double>> drawn;
    std::string dots;
    for (const Series::Value& value : cloud.values) {
      const double x = frame.x(value.x);
      const double y = frame.y(value.y);
      if (drawn.emplace(snapped(x), snapped(y)).second) {
        dots += fmt::format("M{:.0f} {:.0f}h0", x, y);
      }
    }
    out += path("dots", cloud.colour, dots);
  }
  return svg(kHeight, out);
}

std::string bar_chart(const std::vector<Bar>& bars) {
  constexpr double kStart = 120;
  constexpr double kLongest = 190;
  if (bars.empty()) return blank();
  double most = 1e-9;
  for (const Bar& bar : bars) most = std::max(most, bar.value);
  std::string out;
  double y = 0;
  for (const Bar& bar : bars) {
    y += bar.label.empty() ? 15 : 22;
    const double length = std::max(kLongest * bar.value / most, 1.0);
    out += text_at(kStart - 8, y, "end strong", escaped(bar.label, 16)) +
           path("bar", bar.colour, fmt::format("M{} {}h{:.1f}", kStart, y - 4, length)) +
           text_at(kStart + length + 6, y, "start", escaped(bar.text));
  }
  return svg(y + 10, out);
}

}  // namespace iogate::report

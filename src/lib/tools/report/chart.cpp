#include "tools/report/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace iogate::report {
namespace {

struct Size {
  double width = 0;
  double height = 0;
};

constexpr Size kHalfPage{560, 230};
constexpr Size kWholePage{1152, 180};
constexpr double kLeft = 66;
constexpr double kTop = 10;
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

Axis time_axis(const TimeSpan& span, int most_steps = 6) {
  if (!span.calendar) {
    Axis axis = value_axis(span.until.count(), Unit::kSeconds);
    axis.most = std::max(span.until.count(), axis.ticks[1].value);
    if (axis.ticks.back().value > axis.most) axis.ticks.pop_back();
    return axis;
  }
  constexpr double kDay = 86400;
  Axis axis{span.from.count(), std::max(span.until.count(), span.from.count() + 1)};
  const double length = axis.most - axis.least;
  double step = std::ceil(length / most_steps / kDay) * kDay;
  for (const int round : {43200, 21600, 10800, 3600, 1800, 900, 300, 120, 60, 30, 15, 5, 1}) {
    if (length / round <= most_steps) step = round;
  }
  const char* format = step < 60 ? "%H:%M:%S" : length < kDay ? "%H:%M" : "%d %b %H:%M";
  if (step >= kDay) format = length < 300 * kDay ? "%d %b" : "%Y-%m-%d";
  for (double n = std::ceil(axis.least / step); n * step <= axis.most; ++n) {
    axis.ticks.push_back({n * step, utc(Seconds(n * step), format)});
  }
  return axis;
}

std::string svg(Size size, const std::string& content) {
  return fmt::format("<svg viewBox=\"0 0 {} {}\">{}</svg>\n", size.width, size.height, content);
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
  Size size = kHalfPage;

  double right() const { return size.width - 28; }
  double bottom() const { return size.height - 24; }
  double x(double value) const { return kLeft + across.part(value) * (right() - kLeft); }
  double y(double value) const { return bottom() - up.part(value) * (bottom() - kTop); }

  std::string rule(std::string_view style, double value) const {
    return fmt::format(R"(<path class="{}" d="M{} {:.1f}H{}"/>)", style, kLeft, y(value), right());
  }

  std::string rules(const std::vector<Level>& levels) const {
    std::string out;
    for (const Level& level : levels) {
      out += rule("level", level.y) +
             text_at(size.width, y(level.y) + 4, "end halo", escaped(level.label));
    }
    return out;
  }

  /// Each is wide enough to be seen. They must be in order of their start.
  std::string shades(const std::vector<TimeSpan>& marked) const {
    std::string steps;
    double reached = kLeft;
    for (const TimeSpan& span : marked) {
      const double from = std::floor(x(span.from.count()));
      const double until = std::max(std::ceil(x(span.until.count())), from + kDotGrain);
      if (until <= reached) continue;
      const double left = std::max(from, std::exchange(reached, until));
      steps += fmt::format("M{0} {2}H{1}V{3}H{0}z", left, until, kTop, bottom());
    }
    return fmt::format(R"(<path class="marked" d="{}"/>)", steps);
  }

  std::string grid() const {
    std::string out;
    for (const Tick& tick : up.ticks) {
      out += rule("grid", tick.value) + text_at(kLeft - 6, y(tick.value) + 4, "end", tick.text);
    }
    for (const Tick& tick : across.ticks) {
      out += fmt::format(R"(<path class="grid" d="M{:.1f} {}v5"/>)", x(tick.value), bottom()) +
             text_at(x(tick.value), bottom() + 18, "middle", tick.text);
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

/// What a line shows of the values that fall on one point.
enum class Shown { kMean, kMeanAndRange, kHighest };

std::string draw_line(const Series& line, const Frame& frame, Shown shown) {
  std::string steps;
  std::string range;
  for (const Column& column : columns_of(line, frame)) {
    const double value = shown == Shown::kHighest ? column.most : column.sum / column.count;
    // "h0" leaves a dot where a value stands alone.
    steps += fmt::format("{}{} {:.1f}{}", column.after_gap ? "M" : "L", column.x, frame.y(value),
                         column.after_gap ? "h0" : "");
    if (shown != Shown::kMeanAndRange || frame.y(column.least) - frame.y(column.most) < 3) continue;
    range +=
        fmt::format("M{} {:.0f}V{:.0f}", column.x, frame.y(column.least), frame.y(column.most));
  }
  return path("range", line.colour, range) +
         path(line.dashed ? "line dashed" : "line", line.colour, steps);
}

/// The area under its values.
std::string draw_layer(const Layer& layer, const Frame& frame) {
  const double width = (frame.right() - kLeft) / static_cast<double>(layer.values.size());
  std::string steps = fmt::format("M{} {}", kLeft, frame.bottom());
  double x = kLeft;
  for (const double value : layer.values)
    steps += fmt::format("V{:.1f}H{:.0f}", frame.y(value), x += width);
  return path("area", layer.colour, steps + fmt::format("V{}z", frame.bottom()));
}

/// 0 if there are no values.
double largest(const std::vector<Series>& all, double Series::Value::*coordinate) {
  double most = 0;
  for (const Series& series : all) {
    for (const Series::Value& value : series.values) most = std::max(most, value.*coordinate);
  }
  return most;
}

double with_room_for(const std::vector<Level>& levels, double most) {
  for (const Level& level : levels) most = std::max(most, 1.1 * level.y);
  return most;
}

Frame wide_frame(const TimeSpan& span, double most) {
  return {time_axis(span, 12), value_axis(most, Unit::kNumber), kWholePage};
}

}  // namespace

std::string line_chart(const std::vector<Series>& lines, const TimeSpan& span, Unit unit,
                       const std::vector<Level>& levels) {
  const double most = largest(lines, &Series::Value::y);
  if (most == 0) return "";
  const Frame frame{time_axis(span), value_axis(with_room_for(levels, most), unit)};
  const bool alone = lines.front().colour == lines.back().colour;
  std::string out = frame.grid();
  for (const Series& line : lines)
    out += draw_line(line, frame, alone && !line.dashed ? Shown::kMeanAndRange : Shown::kMean);
  return svg(frame.size, out + frame.rules(levels));
}

std::string peak_chart(const std::vector<Series>& lines, const TimeSpan& span,
                       const std::vector<Level>& levels, const std::vector<TimeSpan>& marked) {
  const double most = largest(lines, &Series::Value::y);
  if (most == 0) return "";
  const Frame frame = wide_frame(span, with_room_for(levels, most));
  std::string out = frame.shades(marked) + frame.grid();
  for (const Series& line : lines) out += draw_line(line, frame, Shown::kHighest);
  return svg(frame.size, out + frame.rules(levels));
}

std::string stacked_chart(std::vector<Layer> layers, const TimeSpan& span,
                          const std::vector<TimeSpan>& marked) {
  if (layers.empty() || layers.front().values.empty()) return "";
  for (std::size_t i = 1; i < layers.size(); ++i) {
    std::vector<double>& tops = layers[i].values;
    std::ranges::transform(tops, layers[i - 1].values, tops.begin(), std::plus());
  }
  const double most = std::ranges::max(layers.back().values);
  if (most == 0) return "";
  const Frame frame = wide_frame(span, most);
  std::string out = frame.shades(marked) + frame.grid();
  // Each layer hides the lower part of the one above it.
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer)
    out += draw_layer(*layer, frame);
  return svg(frame.size, out);
}

std::string scatter_chart(const std::vector<Series>& clouds, Unit unit) {
  const double most = largest(clouds, &Series::Value::y);
  const double widest = largest(clouds, &Series::Value::x);
  if (most == 0 || widest == 0) return "";
  const Frame frame{value_axis(widest, Unit::kNumber), value_axis(most, unit)};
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
  return svg(frame.size, out);
}

std::string bar_chart(const std::vector<Bar>& bars) {
  constexpr double kStart = 120;
  constexpr double kLongest = 190;
  if (bars.empty()) return "";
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
  return svg({kHalfPage.width, y + 10}, out);
}

}  // namespace iogate::report

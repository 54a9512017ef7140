#include "tools/sim/model/curve.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/util/error.hpp"

namespace iogate::sim {
namespace {

std::vector<Curve::Point> sample(const Shape& shape) {
  constexpr int kStepsPerDoubling = 24;
  std::vector<Curve::Point> points;
  for (int step = -5 * kStepsPerDoubling; step <= 6 * kStepsPerDoubling; ++step) {
    const double x = std::exp2(static_cast<double>(step) / kStepsPerDoubling);
    const double rise = std::pow(1 + std::pow(x, -shape.sharpness), -1 / shape.sharpness);
    const double excess = std::pow(std::max(0.0, x - shape.onset), shape.steepness);
    const double kept = shape.floor + (1 - shape.floor) / (1 + shape.collapse * excess);
    points.push_back({x * shape.knee, rise * kept * shape.knee});
  }
  return points;
}

}  // namespace

Curve::Curve(const Shape& shape) : Curve(sample(shape)) {}

Curve::Curve(std::vector<Point> points) : points_(std::move(points)) {
  if (points_.empty()) throw Error("a storage curve needs at least one point");
  double previous = 0;
  for (const Point& point : points_) {
    if (!(point.streams > previous && point.throughput > 0)) {
      throw Error("a storage curve needs rising streams and positive throughput, not {} at {}",
                  point.throughput, point.streams);
    }
    previous = point.streams;
    peak_ = std::max(peak_, point.throughput);
  }
  optimum_ = std::find_if(points_.begin(), points_.end(), [&](const Point& point) {
               return point.throughput >= 0.995 * peak_;
             })->streams;
}

double Curve::throughput(double streams) const {
  const auto after = std::partition_point(
      points_.begin(), points_.end(), [&](const Point& point) { return point.streams < streams; });
  if (after == points_.end()) return points_.back().throughput;
  const Point before = after == points_.begin() ? Point{} : *(after - 1);
  const double part = (streams - before.streams) / (after->streams - before.streams);
  return before.throughput + part * (after->throughput - before.throughput);
}

}  // namespace iogate::sim

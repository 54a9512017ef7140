#pragma once

#include <vector>

namespace iogate::sim {

/// A family of curves that rise, level off at a knee and may fall past it.
struct Shape {
  /// The streams that would reach the plateau if they did not hinder each other.
  double knee = 64;
  /// 1 is a very gradual bend, and 20 nearly a corner.
  double sharpness = 6;
  /// The fall starts at this multiple of the knee.
  double onset = 1;
  /// At one knee past the onset, the part that can fall is divided by 1 + collapse.
  double collapse = 0;
  /// Above 1 the fall starts gently and ends as a cliff.
  double steepness = 1;
  /// The part of the plateau that no overload takes away.
  double floor = 0.1;
};

/// Total throughput against open streams. Throughput 1 is what one stream gets alone.
class Curve {
 public:
  struct Point {
    double streams = 0;
    double throughput = 0;
  };

  explicit Curve(const Shape& shape = {});
  /// Joins the origin and the points by straight lines, and is level past the last point. Throws
  /// Error unless there are points, all positive and with rising streams.
  explicit Curve(std::vector<Point> points);

  double throughput(double streams) const;
  double peak() const { return peak_; }
  /// The fewest streams that come within half a percent of the peak.
  double optimum() const { return optimum_; }

 private:
  std::vector<Point> points_;
  double peak_ = 0;
  double optimum_ = 0;
};

}  // namespace iogate::sim

#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "common/util/hash.hpp"

namespace iogate::sim {

/// Unlike the standard distributions, this draws the same numbers with every C++ library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(mix(seed, 0)) {}

  /// Between 0 and 1, both excluded.
  double uniform() { return (static_cast<double>(mix(seed_, ++draws_) >> 12) + 0.5) * 0x1p-52; }
  double uniform(double least, double most) { return least + (most - least) * uniform(); }
  double log_uniform(double least, double most) {
    return least * std::pow(most / least, uniform());
  }
  bool chance(double probability) { return uniform() < probability; }
  double exponential(double mean) { return -mean * std::log(uniform()); }

  /// A log-normal factor with mean 1. `sigma` is the standard deviation of its logarithm.
  double factor(double sigma) {
    if (sigma == 0) return 1;
    const double radius = std::sqrt(-2 * std::log(uniform()));
    const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
    return std::exp(sigma * normal - sigma * sigma / 2);
  }

 private:
  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
};

}  // namespace iogate::sim

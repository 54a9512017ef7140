#pragma once

#include <array>
#include <cstddef>
#include <optional>

namespace iogate::control {

/// The values of the latest polls.
class Recent {
 public:
  static constexpr std::size_t kLength = 40;

  /// The first value also stands for the time before it.
  void push(double value);
  /// The oldest value stands for all that are no longer kept.
  double ago(std::size_t polls) const;
  /// From `first` to `last` polls ago, both included.
  double mean(std::size_t first, std::size_t last) const;

 private:
  std::array<double, kLength> values_{};
  std::size_t newest_ = 0;
  bool empty_ = true;
};

/// Finds by how many polls a reading trails the slots in use: the delay at which their swings
/// correlate best.
class LagFinder {
 public:
  explicit LagFinder(std::optional<std::size_t> known = std::nullopt) : polls_(known) {}

  void add(double slots, double reading);
  /// Empty until the reading has clearly followed the slots.
  std::optional<std::size_t> polls() const { return polls_; }

 private:
  /// Turns a series into its departures from its own recent mean, from -1 to 1.
  struct Swing {
    std::optional<double> mean;
    double of(double value);
  };

  Swing slots_swing_;
  Swing reading_swing_;
  Recent slots_;
  std::array<double, Recent::kLength> products_{};
  std::array<double, Recent::kLength> slots_squares_{};
  double reading_squares_ = 0;
  std::optional<std::size_t> polls_;
};

}  // namespace iogate::control

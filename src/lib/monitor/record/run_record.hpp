#pragma once

// What the record keeps of one run of a job.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/state/runs.hpp"

namespace iogate {

/// Numbers the runs in the order in which the monitor heard of them.
using RunId = std::int64_t;

/// What was done to one SE over some time.
struct Amounts {
  double read_bytes = 0;
  double written_bytes = 0;
  double requests = 0;
  double stream_seconds = 0;
  /// The parts of the last two that moved no file's data.
  double metadata_requests = 0;
  double metadata_seconds = 0;

  void add(const Amounts& other, double factor = 1);
  bool operator==(const Amounts&) const = default;
};

/// In the order of the record's columns.
inline constexpr std::array kAmounts{&Amounts::read_bytes,        &Amounts::written_bytes,
                                     &Amounts::requests,          &Amounts::stream_seconds,
                                     &Amounts::metadata_requests, &Amounts::metadata_seconds};

inline void Amounts::add(const Amounts& other, double factor) {
  for (const auto amount : kAmounts) this->*amount += factor * other.*amount;
}

struct RunRecord {
  struct Use {
    /// Empty in a record of release 0.1.0, which did not tell the SEs apart.
    std::string storage;
    Amounts total{};
    /// The part of `total.stream_seconds` that was in the run's opening.
    double opening_seconds = 0;
    /// The transfer slots that it held or waited for, integrated over time.
    double slot_seconds = 0;
  };

  RunId id = 0;
  /// Until the gate has told of the run, it has only what the nodes know, and no class.
  Run run{};
  bool has_class = false;
  /// For how long its nodes have measured it, or it has had transfers. It is 0 if neither.
  Seconds wall{0};
  double cpu_seconds = 0;
  std::vector<Use> uses{};
  /// A run's opening lasts until it first leaves the storage alone. This is the time for which it
  /// waited for storage until then, and empty while it has not.
  std::optional<Seconds> opening{};
  /// It has ended, and the estimator has taken it as evidence of what its class costs.
  bool teaches = false;

  /// Without its pauses, in which it has no stream open.
  Seconds life() const {
    // The nodes' figures are a moment older than the pauses, which could otherwise leave it none.
    constexpr double kLeastUnpaused = 0.05;
    return std::max(wall - run.lost.paused, kLeastUnpaused * wall);
  }
};

}  // namespace iogate

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sim/model/scenario.hpp"
#include "util/json.hpp"

namespace iogate::bench {

/// One scenario of the benchmark.
struct Trial {
  sim::Scenario scenario;
  std::string title;
  /// The most that iogate's makespan should be of the best licence count's.
  std::optional<double> target;
  /// If not, jobs read from XRootD, and the scenario's storage only says what to expect of it.
  bool modelled = true;
};

/// "steady", "changing", "hot-file" or "xrootd". Throws Error for any other name.
Trial make_trial(std::string_view name, std::uint64_t seed);

/// What to configure and submit, which licence counts to try, and the simulator's makespans.
Json plan(const Trial& trial);

/// Serves one run and returns its figures. Once it listens, it keeps `monitor_file` up to date.
///
/// A client sends one line. "start" starts the clock. A job sends its number and stays connected
/// while it runs: on modelled storage until the server hangs up, and otherwise until it does.
/// A second line means that it failed, and ends the run with an Error.
Json serve(const Trial& trial, std::uint16_t port, const std::string& monitor_file);

}  // namespace iogate::bench

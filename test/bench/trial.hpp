#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/util/json.hpp"
#include "tools/sim/compare.hpp"

namespace iogate::bench {

/// The most that one contender's makespan should be of the best run of another.
struct Target {
  sim::Contender ours;
  sim::Contender peer;
  std::optional<double> ratio;
};

/// One scenario of the benchmark.
struct Trial {
  sim::Scenario scenario;
  std::string title;
  /// Stock Slurm and the contenders in these run. "licences" and "queue" do so with several counts.
  std::vector<Target> targets;
  /// If not, jobs read from XRootD, and the scenario's storage only says what to expect of it.
  bool modelled = true;
};

/// Throws Error, with the names, for an unknown one.
Trial make_trial(std::string_view name, std::uint64_t seed);

/// What to configure and submit, which licence counts to try, and the simulator's makespans.
Json plan(const Trial& trial);

struct ServerOptions {
  std::uint16_t port = 0;
  /// It is kept up to date once the server listens.
  std::string monitor_file;
  /// Only so many copies are served at once.
  std::optional<int> queue_length;
};

/// Serves one run and returns its figures.
///
/// A client sends one line. "start" starts the clock. A job sends "job NUMBER", and stays connected
/// while it runs; anything more means that it failed, and ends the run with an Error. On modelled
/// storage, "copy JOB PHASE" begins a copy: see chunk.hpp.
Json serve(const Trial& trial, const ServerOptions& options);

}  // namespace iogate::bench

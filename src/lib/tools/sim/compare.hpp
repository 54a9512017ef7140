#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tools/sim/simulation.hpp"

namespace iogate::sim {

enum class Contender { kStock, kLicences, kIogate, kOracle, kQueue, kSlots, kBrake, kNodes };
/// Those that run unless others are named.
inline constexpr std::array kContenders{Contender::kStock, Contender::kLicences, Contender::kIogate,
                                        Contender::kOracle};
inline constexpr std::array kFurtherContenders{Contender::kQueue, Contender::kSlots,
                                               Contender::kBrake, Contender::kNodes};
std::string_view name_of(Contender contender);

/// Licences, the oracle and the server's queue are run many times, and the best result counts.
/// `progress` starts again with each run.
Result simulate(const Scenario& scenario, Contender contender, const Progress& progress = {});
Result simulate_licences(const Scenario& scenario, double count, const Progress& progress = {});
Result simulate_queue(const Scenario& scenario, int length, const Progress& progress = {});

/// No scheduler can do better: the time that the cores, the storage at its peak or the last job to
/// end would need if nothing else were in the way.
Seconds ideal_makespan(const Scenario& scenario);

/// The document that `iogate simulate --json` prints.
Json to_json(const Scenario& scenario, const std::vector<Result>& results);

}  // namespace iogate::sim

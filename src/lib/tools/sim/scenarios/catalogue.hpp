#pragma once

#include <span>
#include <string_view>

#include "tools/sim/model/random.hpp"
#include "tools/sim/model/scenario.hpp"

namespace iogate::sim {

struct NamedScenario {
  std::string_view name;
  std::string_view summary;
  void (*define)(Scenario& scenario, Random& random);
};

std::span<const NamedScenario> catalogue();

/// The seed draws the jobs and the noise. Throws Error, listing the names, for an unknown one.
Scenario make_scenario(std::string_view name, std::uint64_t seed);

/// "plateau", "collapse", "cliff" or "gradual". Throws Error for any other name.
Shape named_shape(std::string_view name, double knee);

/// The cluster of `make bench`, with its measured delays and with time settings for jobs of
/// seconds.
void make_short(Scenario& scenario);

// These draw the storage, the monitor and the workload themselves.
void draw_scenario(Scenario& scenario, Random& random);
void draw_short_scenario(Scenario& scenario, Random& random);
void draw_long_scenario(Scenario& scenario, Random& random);
void draw_hot_file(Scenario& scenario, Random& random);

}  // namespace iogate::sim

#include "node/traffic/sampling.hpp"

#include <algorithm>
#include <utility>

namespace iogate::traffic {
namespace {

constexpr Seconds kShortestGap{0.05};
constexpr Seconds kLongestGap{5};
/// Where CPU time allows, a step gets this many samples for its age, and this many for a report.
constexpr double kSamplesPerAge = 50;
constexpr double kSamplesPerReport = 4;
/// A young step gets this many for its age however full the node is, or short jobs would go unseen.
/// That is some 30 samples in its first minute, which cost about as much as starting it.
constexpr double kFewestPerAge = 5;
/// The share of one core for all the samples on a node. Reports need the rest of 0.5%.
constexpr double kCpuShare = 0.003;
/// No step, young or with thousands of processes, gets further ahead of that share than this.
constexpr Seconds kMostOverdraft{0.1};
/// While storage is overloaded, the node's jobs lose far more than this.
constexpr double kBrakingCpuShare = 0.05;

double share_for(const SamplingState& state) {
  return state.braking_gap ? kBrakingCpuShare : kCpuShare;
}

}  // namespace

void SamplingState::charge(Seconds cpu_time, Seconds since_previous) {
  overdraft = std::max(overdraft - since_previous * share_for(*this), Seconds(0)) + cpu_time;
  // One costly sample, such as the first, must not space out the others.
  cost = std::min(cpu_time, 2 * std::exchange(latest_cost, cpu_time));
}

Seconds sampling_gap(const SamplingState& state) {
  Seconds wanted = std::min(state.age / kSamplesPerAge, kLongestGap);
  if (state.report_interval) wanted = std::min(wanted, *state.report_interval / kSamplesPerReport);
  const Seconds affordable = state.cost * state.steps / kCpuShare;
  const Seconds usual =
      std::max({wanted, std::min(affordable, state.age / kFewestPerAge), kShortestGap});
  if (!state.braking_gap) return usual;
  return std::min(usual, std::max(*state.braking_gap, state.cost * state.steps / kBrakingCpuShare));
}

Seconds shortest_gap(const SamplingState& state) {
  const Seconds affordable = std::min(state.cost / kCpuShare, state.age / kFewestPerAge);
  return std::max(state.braking_gap ? Seconds(0) : affordable,
                  (state.overdraft - kMostOverdraft) / share_for(state));
}

}  // namespace iogate::traffic

#include "node/traffic/sampling.hpp"

#include <algorithm>

#include "common/service/pause_limits.hpp"

namespace iogate::traffic {
namespace {

/// A young step is sampled this many times for its age, so that even the shortest is seen.
constexpr double kSamplesPerAge = 10;
constexpr Seconds kShortestGap{0.002};
/// What an older one wants, while it uses storage and while it does not.
constexpr Seconds kActiveGap{0.04};
constexpr Seconds kIdleGap{0.25};
/// The share of one core for all the samples and reports on a node, and the least for its samples.
constexpr double kCpuShare = 0.007;
constexpr double kLeastCpuShare = 0.002;
constexpr Seconds kReportCost{0.00018};
/// Each step may take this much besides, which is less than it costs Slurm to start one.
constexpr Seconds kHeadStart{0.02};
/// No step, even one with thousands of processes, gets further ahead of that share than this.
constexpr Seconds kMostOverdraft{0.1};
/// However full the node is, a step gets this many samples for its age.
constexpr double kFewestPerAge = 3;
/// While storage is overloaded, the node's jobs lose far more than this.
constexpr double kBrakingCpuShare = 0.05;

double usual_share(const SamplingState& state) {
  return std::max(kCpuShare - state.steps * kReportCost / state.report_interval, kLeastCpuShare);
}

double share_for(const SamplingState& state) {
  return state.is_braking ? kBrakingCpuShare : usual_share(state);
}

}  // namespace

void SamplingState::charge(Seconds cpu_time, Seconds since_previous) {
  overdraft = std::max(overdraft - since_previous * share_for(*this), Seconds(0)) + cpu_time;
  used += cpu_time;
  // A gap that followed the latest sample's cost would give costly moments too much weight.
  cost += (cpu_time - cost) / 4;
}

Seconds sampling_gap(const SamplingState& state) {
  const Seconds longest = state.is_active ? kActiveGap : kIdleGap;
  const Seconds wanted = std::clamp(state.age / kSamplesPerAge, kShortestGap, longest);
  const Seconds node_cost = state.used < kHeadStart ? Seconds(0) : state.cost * state.steps;
  Seconds gap =
      std::max(wanted, std::min(node_cost / usual_share(state), state.age / kFewestPerAge));
  if (state.is_braking) {
    const Seconds for_brake = service::braking_sample_gap(state.report_interval);
    gap = std::min(gap, std::max(for_brake, node_cost / kBrakingCpuShare));
  }
  return std::max(gap, (state.overdraft - kMostOverdraft) / share_for(state));
}

}  // namespace iogate::traffic

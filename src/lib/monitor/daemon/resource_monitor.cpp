#include "monitor/daemon/resource_monitor.hpp"

#include <sys/random.h>

#include "policy/resource.hpp"
#include "state/status.hpp"
#include "util/text.hpp"

namespace iogate {
namespace {

/// Two clusters that share an SE must not probe it in step.
std::uint64_t random_seed() {
  std::uint64_t seed = 0;
  return getrandom(&seed, sizeof seed, 0) > 0 ? seed : 0;
}

/// The log names a state by the threshold that the load has passed.
std::string log_word(LoadState state) {
  if (state == LoadState::kOverloaded) return "high";
  return state == LoadState::kUnderused ? "low" : std::string(name_of(state));
}

std::string describe(const Figures& figures) {
  std::vector<std::string> parts;
  if (figures.load) parts.push_back(fmt::format("load {:.2f}", *figures.load));
  if (figures.throughput) parts.push_back(fmt::format("{:.1f} MB/s", *figures.throughput / 1e6));
  if (figures.streams) parts.push_back(fmt::format("{:.0f} streams", *figures.streams));
  if (!figures.problem.empty()) parts.push_back(figures.problem);
  return join(parts, ", ");
}

std::string describe(const std::optional<double>& budget) {
  return budget ? fmt::format("{:.1f}", *budget) : "fallback";
}

}  // namespace

ResourceMonitor::ResourceMonitor(std::shared_ptr<const Config> config, ResourceId resource,
                                 const DetachedThreads& threads, const ResourceMonitor* previous)
    : config_(std::move(config)),
      resource_(resource),
      controller_(make_controller(*config_, resource, random_seed())) {
  if (previous != nullptr && controller_) advice_ = previous->advice_;
  if (!needs_sources(this->resource())) return;
  const SourceSet* running =
      previous != nullptr && previous->sources_ ? &*previous->sources_ : nullptr;
  sources_.emplace(*config_, this->resource(), threads, running);
}

std::optional<SnapshotEntry> ResourceMonitor::update(const std::optional<Usage>& usage, Time now,
                                                     Log& log) {
  const std::optional<Reading> reading = sources_ ? sources_->read(now) : Reading{{}, now};
  if (!reading) return std::nullopt;
  const Figures& figures = reading->figures;
  if (sources_) log_state(figures, now, log);
  if (controller_ && controller_is_due(*reading, now)) {
    advise({figures.load, figures.throughput, figures.streams, usage}, now, log);
  }
  // The calendar time is worked out anew each time, so a clock that jumped is soon caught up with.
  return SnapshotEntry{.name = resource().name,
                       .time = wall_now() - (now - reading->taken),
                       .load = figures.load && advice_.load ? advice_.load : figures.load,
                       .throughput = figures.throughput,
                       .streams = figures.streams,
                       .budget = advice_.budget,
                       .budget_reason = advice_.reason,
                       .problem = figures.problem,
                       .file_pace = advice_.file_pace};
}

/// A controller steps as soon as each round of readings is in, and else by the clock.
bool ResourceMonitor::controller_is_due(const Reading& reading, Time now) const {
  if (!advised_) return true;
  const double intervals = (now - *advised_) / config_->poll_interval;
  if (reading.figures.empty()) return intervals >= 0.95;
  return intervals >= (reading.taken > *advised_ ? 0.5 : 1.5);
}

void ResourceMonitor::advise(const Observation& observation, Time now, Log& log) {
  const std::string before = describe(advice_.budget);
  const double pace_before = advice_.file_pace.value_or(1);
  advised_ = now;
  log.attempt(
      resource().name + " controller",
      [&] {
        advice_ = {};
        advice_ = controller_->update(observation, now);
      },
      now);
  if (const std::string after = describe(advice_.budget); after != before) {
    log_line(
        fmt::format("{}: budget {} -> {}: {}", resource().name, before, after, advice_.reason));
  }
  if (advice_.file_pace.value_or(1) < pace_before / 2) {
    log_line(fmt::format("{}: same-file starts slowed: readers pile up at {}", resource().name,
                         describe({{}, observation.throughput, observation.streams, ""})));
  }
}

void ResourceMonitor::log_state(const Figures& figures, Time now, Log& log) {
  state_ = figures.load ? Thresholds(config_->settings, resource()).state_at(*figures.load, state_)
                        : LoadState::kUnknown;
  const std::string level =
      figures.load || !figures.problem.empty() ? log_word(state_) : "measured";
  log.state(resource().name + " reading", level + figures.problem,
            fmt::format("{}: {}: {}", resource().name, level, describe(figures)), now);
}

}  // namespace iogate

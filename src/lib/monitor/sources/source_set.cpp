#include "monitor/sources/source_set.hpp"

#include <algorithm>

#include "common/state/limits.hpp"
#include "monitor/sources/combine.hpp"

namespace iogate {

bool needs_sources(const ResourceConfig& resource) {
  return !resource.monitor.is_nodes() &&
         (resource.monitor.monitored() || resource.control.kind == ControllerKind::kAuto);
}

SourceSet::SourceSet(const Config& config, const ResourceConfig& resource,
                     const DetachedThreads& threads, const SourceSet* previous)
    : config_(resource.monitor),
      high_(thresholds_of(config.settings, resource).high),
      needs_load_(resource.control.kind == ControllerKind::kThreshold) {
  const Schedule schedule{config.poll_interval, config.stale_after};
  const auto running = previous != nullptr ? previous->pollers_ : pollers_;
  for (const SourceConfig& source : config_.sources) {
    const auto same = std::find_if(running.begin(), running.end(), [&](const auto& poller) {
      return poller->polls(source, schedule);
    });
    pollers_.push_back(same != running.end() ? *same
                                             : std::make_shared<Poller>(source, schedule, threads));
  }
}

std::optional<Reading> SourceSet::read(Time now) const {
  if (pollers_.empty())
    return Reading{
        {{}, {}, {}, "Controller=auto needs a Monitor, or JobService with Mount or Hosts"}, now};
  std::vector<Figures> sources;
  Time taken = now;
  bool awaited = false;
  for (const std::shared_ptr<Poller>& poller : pollers_) {
    const std::optional<Reading> reading = poller->latest(now);
    awaited = awaited || !reading;
    sources.push_back(reading ? reading->figures : Figures{{}, {}, {}, "no answer yet"});
    if (reading && !reading->figures.empty()) taken = std::min(taken, reading->taken);
  }
  if (awaited) return std::nullopt;
  Figures figures = combine_sources(config_, sources, high_);
  if (needs_load_ && !figures.load && figures.problem.empty()) {
    figures.problem = "the reply gives no load";
  }
  return Reading{figures, taken, count_gaps(config_, sources)};
}

}  // namespace iogate

#include "monitor/sources/probe.hpp"

#include "common/util/text.hpp"
#include "monitor/sources/exposition.hpp"
#include "monitor/sources/source_set.hpp"

namespace iogate {
namespace {

std::vector<Probe> await_readings(const Config& config, const DetachedThreads& threads) {
  std::vector<Probe> probes;
  std::vector<SourceSet> source_sets;
  for (const ResourceConfig& resource : config.resources) {
    if (!needs_sources(resource)) continue;
    probes.emplace_back().name = resource.name;
    source_sets.emplace_back(config, resource, threads);
  }
  for (std::size_t i = 0; i < source_sets.size(); ++i) {
    std::optional<Reading> reading;
    while (!(reading = source_sets[i].read(steady_now()))) threads.wait_for_result(Seconds(0.2));
    const Figures& figures = reading->figures;
    probes[i] = {probes[i].name,  figures.load,    figures.throughput,
                 figures.streams, figures.problem, figures.warning};
  }
  return probes;
}

}  // namespace

std::vector<Probe> probe_selectors(const Config& config) {
  std::vector<Probe> faults;
  for (const ResourceConfig& resource : config.resources) {
    for (const SourceConfig& source : resource.monitor.sources) {
      if (source.kind != SourceKind::kMetrics) continue;
      for (const auto& text :
           {source.select.load, source.select.throughput, source.select.streams}) {
        const std::string problem = text ? failure_of([&] { SeriesSelector{*text}; }) : "";
        if (problem.empty()) continue;
        faults.emplace_back().name = resource.name;
        faults.back().problem = fmt::format("in '{}': {}", printable(text.value_or("")), problem);
      }
    }
  }
  return faults;
}

std::vector<Probe> probe_monitors(const Config& config) {
  const DetachedThreads threads;
  std::vector<Probe> probes = await_readings(config, threads);
  threads.wait_until_idle(Seconds(2));
  return probes;
}

}  // namespace iogate

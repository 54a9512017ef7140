#include "monitor/probe.hpp"

#include "monitor/gauge.hpp"

namespace iogate {
namespace {

std::vector<Probe> await_readings(const Config& config, const Crew& crew) {
  std::vector<Probe> probes;
  std::vector<Gauge> gauges;
  for (const ResourceConfig& resource : config.resources) {
    if (!needs_gauge(resource)) continue;
    probes.emplace_back().name = resource.name;
    gauges.emplace_back(config, resource, crew);
  }
  for (std::size_t i = 0; i < gauges.size(); ++i) {
    std::optional<Reading> reading;
    while (!(reading = gauges[i].read(steady_now()))) crew.wait_for_news(Seconds(0.2));
    const Figures& figures = reading->figures;
    probes[i] = {probes[i].name, figures.load, figures.throughput, figures.streams,
                 figures.problem};
  }
  return probes;
}

}  // namespace

std::vector<Probe> probe_monitors(const Config& config) {
  const Crew crew;
  std::vector<Probe> probes = await_readings(config, crew);
  crew.wait_until_idle(Seconds(2));
  return probes;
}

}  // namespace iogate

#include "tools/sim/result.hpp"
#include "common/util/quantile.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace iogate::sim {
namespace {

Json to_json(const Waits& waits) {
  return Json::object({{"jobs", waits.jobs},
                       {"mean", waits.mean.count()},
                       {"median", waits.median.count()},
                       {"p95", waits.p95.count()},
                       {"longest", waits.longest.count()}});
}

Json to_json(const Sample& sample) {
  return Json::object({{"time", sample.time.count()},
                       {"load", sample.load},
                       {"streams", sample.streams},
                       {"throughput", sample.throughput},
                       {"budget", sample.budget},
                       {"slots_used", sample.slots_used},
                       {"running", sample.running},
                       {"held", sample.held},
                       {"busy_cores", sample.busy_cores}});
}

}  // namespace

Waits summarise_waits(std::string vo, std::vector<Seconds> waits) {
  const Seconds mean = std::accumulate(waits.begin(), waits.end(), Seconds(0)) / waits.size();
  return {std::move(vo),        waits.size(),          mean,
          quantile(waits, 0.5), quantile(waits, 0.95), quantile(waits, 1)};
}

Json to_json(const Result& result) {
  Json vos = Json::array();
  for (const Waits& waits : result.vo_waits) {
    Json entry = to_json(waits);
    entry.set("vo", waits.vo);
    vos.push(entry);
  }
  Json series = Json::array();
  for (const Sample& sample : result.series) series.push(to_json(sample));
  return Json::object({{"name", result.name},
                       {"licences", result.licences},
                       {"queue_length", result.queue_length},
                       {"makespan", result.makespan.count()},
                       {"throughput", result.throughput},
                       {"cpu_use", result.cpu_use},
                       {"cpu_allocated", result.cpu_allocated},
                       {"overloaded", result.overloaded.count()},
                       {"waits", to_json(result.waits)},
                       {"vo_waits", vos},
                       {"cluster_shares", result.cluster_shares},
                       {"series", series}});
}

}  // namespace iogate::sim

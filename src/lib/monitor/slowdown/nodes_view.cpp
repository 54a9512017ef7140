#include "monitor/slowdown/nodes_view.hpp"

#include <algorithm>
#include <utility>

namespace iogate::slowdown {
namespace {

/// For an SE whose metadata has no resource of its own.
Felt together(const Felt& data, const Felt& metadata) {
  const double streams = data.streams + metadata.streams;
  const double served = data.streams / data.slowdown + metadata.streams / metadata.slowdown;
  const double slowdown = served > 0 ? streams / served : 1;
  return {streams,
          data.bytes_per_second,
          slowdown,
          1 / slowdown,
          data.crowd + metadata.crowd,
          std::max(data.taken, metadata.taken),
          data.is_stalled || metadata.is_stalled,
          data.calm_streams + metadata.calm_streams};
}

}  // namespace

void NodesView::configure(const Config& config) {
  const service::ReportPace pace = service::report_pace(config);
  interval_ = pace.interval;
  std::map<std::string, Storage> kept;
  for (const ResourceConfig& resource : config.resources) {
    if (resource.monitor.nodes == NodesRole::kNone) continue;
    const std::string& name =
        resource.metadata_of ? config.resources[*resource.metadata_of].name : resource.name;
    kept.insert(storage_.extract(name));
    kept[name].data.set_pace(pace);
    kept[name].metadata.set_pace(pace);
  }
  storage_ = std::move(kept);
}

void NodesView::add(const StepWork& work, Time now) {
  heard_ = now;
  has_young_report_ = has_young_report_ || work.age < interval_;
  for (const auto& [name, done] : work.by_storage) {
    const auto found = storage_.find(name);
    if (found == storage_.end()) continue;
    const StreamGauge::Work data{work.length,
                                 std::max(done.stream_seconds - done.metadata_seconds, 0.0),
                                 std::max(done.requests - done.metadata_requests, 0.0),
                                 done.read_bytes + done.written_bytes};
    const StreamGauge::Work metadata{work.length, done.metadata_seconds, done.metadata_requests};
    found->second.data.add(work.step, work.kind, data, work.has_ended, now);
    found->second.metadata.add(work.step, work.kind, metadata, work.has_ended, now);
  }
}

bool NodesView::advance(Time now) {
  bool has_news = std::exchange(has_young_report_, false);
  for (auto& [name, storage] : storage_) {
    for (StreamGauge* gauge : {&storage.data, &storage.metadata}) {
      if (gauge->advance(now) && gauge->reading().streams > 0) has_news = true;
    }
  }
  return has_news;
}

Felt NodesView::reading(const Config& config, ResourceId id) const {
  const ResourceConfig& resource = config.resources.at(id);
  if (resource.metadata_of)
    return storage(config.resources[*resource.metadata_of].name).metadata.reading();
  const Storage& own = storage(resource.name);
  return resource.metadata_at ? own.data.reading()
                              : together(own.data.reading(), own.metadata.reading());
}

std::map<std::string, Json> NodesView::save() const {
  std::map<std::string, Json> saved;
  for (const auto& [name, storage] : storage_)
    saved[name] =
        Json::object({{"data", storage.data.save()}, {"metadata", storage.metadata.save()}});
  return saved;
}

void NodesView::restore(const std::string& name, const Json& saved) {
  const auto found = storage_.find(name);
  if (found == storage_.end()) return;
  found->second.data.restore(saved["data"]);
  found->second.metadata.restore(saved["metadata"]);
}

}  // namespace iogate::slowdown

#include <algorithm>
#include <set>

#include "common/util/text.hpp"
#include "monitor/sources/fetch.hpp"
#include "monitor/sources/formats.hpp"

namespace iogate {
namespace {

std::vector<std::pair<std::string, Json>> pools_of(const Json& reply) {
  if (!reply["costDataForPools"].is_null()) return reply["costDataForPools"].members();
  if (!reply["poolData"].is_null()) return {{"", reply["poolData"]["detailsData"]["costData"]}};
  if (!reply["mover"].is_null()) return {{"", reply}};
  throw Error("the reply has no mover queues; ask for /api/v1/poolgroups/GROUP/queues");
}

/// "mover" sums the limits of all queues, and so hides a small queue that is full.
std::vector<Json> queues_of(const Json& pool, const std::vector<std::string>& wanted) {
  std::vector<std::pair<std::string, Json>> named = pool["extendedMoverHash"].members();
  if (!pool["mover"].is_null() && wanted.empty()) named.emplace_back("", pool["mover"]);
  std::vector<Json> queues;
  for (const auto& [name, queue] : named) {
    const auto is_it = [&own = name](const std::string& other) { return iequals(own, other); };
    if (wanted.empty() || std::ranges::any_of(wanted, is_it)) {
      queues.push_back(queue);
    }
  }
  return queues;
}

/// Empty if every queue that counts is switched off.
std::optional<double> fullest(const std::vector<Json>& queues) {
  std::optional<double> load;
  for (const Json& queue : queues) {
    const double limit = figure_at(queue, "/maxActive");
    const double demand = figure_at(queue, "/active") + figure_at(queue, "/queued");
    if (limit > 0) load = std::max(load.value_or(0), demand / limit);
  }
  return load;
}

double active_movers(const Json& pool, const std::vector<std::string>& wanted) {
  if (wanted.empty()) return figure_at(pool, "/mover/active");
  double active = 0;
  for (const Json& queue : queues_of(pool, wanted)) active += figure_at(queue, "/active");
  return active;
}

std::string unknown_queues(const Json& reply, std::vector<std::string> wanted) {
  std::set<std::string> known;
  for (const auto& [name, pool] : pools_of(reply)) {
    for (const auto& queue : pool["extendedMoverHash"].members()) known.insert(lower(queue.first));
  }
  std::erase_if(wanted, [&](const std::string& name) { return known.contains(lower(name)); });
  if (wanted.empty()) return "";
  return fmt::format("Queues names {}, which no pool has; they have {}", join(wanted, ", "),
                     join({known.begin(), known.end()}, ", "));
}

class DcacheSource : public Source {
 public:
  explicit DcacheSource(const SourceConfig& config) : config_(config), fetcher_(config) {}

  Figures read(const Poll& poll) override {
    return dcache_figures(Json::parse(fetcher_.fetch(poll).text), config_.queues, config_.combine);
  }

 private:
  SourceConfig config_;
  Fetcher fetcher_;
};

}  // namespace

Figures dcache_figures(const Json& reply, const std::vector<std::string>& queues, Combine combine) {
  std::vector<double> loads;
  double streams = 0;
  for (const auto& [name, pool] : pools_of(reply)) {
    // A pool that is down has no cost data, and takes no transfers.
    if (pool["mover"].is_null()) continue;
    if (const std::optional<double> load = fullest(queues_of(pool, queues))) loads.push_back(*load);
    streams += active_movers(pool, queues);
  }
  if (loads.empty()) {
    throw Error("no pool has an open mover queue{}{}", queues.empty() ? "" : " named ",
                join(queues, " or "));
  }
  return {combined(loads, combine),     std::nullopt, streams, "", std::nullopt,
          unknown_queues(reply, queues)};
}

std::unique_ptr<Source> make_dcache_source(const SourceConfig& config) {
  return std::make_unique<DcacheSource>(config);
}

}  // namespace iogate

#include "tools/submit/match.hpp"

#include <algorithm>

#include "common/config/paths.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

/// The pilot's weight has been through a float and a short decimal.
constexpr double kWeightTolerance = 1e-3;

std::string describe(const JobKind& kind) {
  return fmt::format("{}-bound (weight {:.3g})", kind.io_bound ? "IO" : "CPU", kind.weight);
}

bool reads_only_from(const JobKind& payload, const std::string& storage) {
  const auto is_it = [&](const std::string& name) { return iequals(name, storage); };
  const std::vector<std::string>& names = payload.storage;
  return payload.replicas ? std::any_of(names.begin(), names.end(), is_it)
                          : std::all_of(names.begin(), names.end(), is_it);
}

}  // namespace

JobKind weigh_payload(const Tag& tag, const SiteView& site, const JobFacts& facts) {
  if (!site.is_known && !tag.io_weight && !tag.io_streams) {
    throw Error(
        "the payload gives no weight, and this host has none of the site's rules to weigh it by; "
        "copy iogate.conf to {}",
        iogate_conf_path());
  }
  const Classifier classifier(site.config);
  const Classification job = classifier.classify(tag, facts);
  if (!job.problem.empty()) throw Error("{}", job.problem);
  const Demand& demand = job.demand;
  JobKind kind{demand.weight, classifier.is_io_bound(demand.weight), {}, demand.has_replicas()};
  for (const Claim& claim : demand.claims) {
    const ResourceConfig& resource = site.config.resources[claim.resource];
    if (resource.is_storage()) kind.storage.push_back(resource.name);
  }
  if (!site.is_known) {
    kind.storage = tag.storage;
    kind.replicas = tag.storage.size() > 1;
  }
  return kind;
}

Match match_payload(const JobKind& pilot, const JobKind& payload, const MatchRules& rules) {
  const std::string kinds =
      fmt::format("the payload is {} and the pilot is {}", describe(payload), describe(pilot));
  if (!payload.io_bound) return {!pilot.io_bound || rules.allow_cpu_bound, kinds};
  if (!pilot.io_bound) return {false, kinds};
  const std::string storage = pilot.storage.empty() ? "no SE" : pilot.storage.front();
  if (!reads_only_from(payload, storage)) {
    return {false,
            fmt::format("the payload reads from {} and the pilot is counted on {}",
                        printable(join(payload.storage, payload.replicas ? " or " : " and ")),
                        printable(storage))};
  }
  if (rules.no_heavier && payload.weight > pilot.weight + kWeightTolerance) {
    return {false, fmt::format("the payload weighs {:.3g} and the pilot only {:.3g}",
                               payload.weight, pilot.weight)};
  }
  return {true, kinds};
}

Match match_room(const JobKind& pilot, const service::StreamRoom& room) {
  for (const service::StreamRoom::Storage& storage : room.storage) {
    if (pilot.storage.empty() || !iequals(storage.name, pilot.storage.front())) continue;
    const std::string name = printable(storage.name);
    if (storage.obstacle.empty()) return {true, name + " has room"};
    return {false, fmt::format("{} has no room now: {}", name, printable(storage.obstacle, 300))};
  }
  return {true, "nothing is known of the pilot's SE"};
}

}  // namespace iogate

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/config/boost_support.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate {
namespace {

using Level = Finding::Level;

/// One of the multifactor plugin's factors that the site uses.
struct Factor {
  std::string key;
  double weight = 0;
  /// Slurm scales a factor to between 0 and 1, unless PriorityFlags says not to.
  bool bounded = true;
};

std::vector<Factor> site_factors(const SlurmConf& slurm) {
  constexpr auto kFactors =
      std::to_array<std::pair<const char*, const char*>>({{"QOS", "no_normal_qos"},
                                                          {"Fairshare", nullptr},
                                                          {"Partition", "no_normal_part"},
                                                          {"Assoc", "no_normal_assoc"},
                                                          {"Age", nullptr},
                                                          {"JobSize", nullptr},
                                                          {"TRES", "no_normal_tres"}});
  const std::string flags = lower(slurm.get("PriorityFlags").text);
  const auto has = [&](const char* flag) { return flags.find(flag) != std::string::npos; };
  std::vector<Factor> factors;
  for (const auto& [name, flag] : kFactors) {
    Factor factor{fmt::format("PriorityWeight{}", name), 0,
                  flag == nullptr || !(has(flag) || has("no_normal_all"))};
    // That of TRES is a list, such as CPU=1000,Mem=2000.
    const std::string text = slurm.get(factor.key).text;
    for (const std::string_view item : split(text, ',')) {
      factor.weight += parse_number(split(item, '=').back()).value_or(0);
    }
    if (factor.weight > 0) factors.push_back(std::move(factor));
  }
  return factors;
}

std::optional<Finding> compare_with_factors(int boost, const std::vector<Factor>& factors) {
  std::vector<std::string> outweighed;
  double sum = 0;
  double largest = 0;
  for (const Factor& factor : factors) {
    if (!factor.bounded || factor.weight > boost) continue;
    outweighed.push_back(fmt::format("{}={:.0f}", factor.key, factor.weight));
    sum += factor.weight;
    largest = std::max(largest, factor.weight);
  }
  if (outweighed.empty()) return std::nullopt;
  const std::string list = join(outweighed, ", ");
  if (outweighed.size() < factors.size()) {
    return Finding{
        Level::kOk,
        fmt::format("iogate_boost={} outweighs {}, but not the site's other priority factors",
                    boost, list)};
  }
  return Finding{Level::kWarning,
                 fmt::format("iogate_boost={} outweighs {} ({}): while an SE is underused, a job "
                             "that claims to be IO-bound can pass those that the site ranks "
                             "highest; set it well under {:.0f} if that is not meant",
                             boost,
                             sum <= boost ? "all of the site's other priority factors together"
                                          : "each of the site's other priority factors",
                             list, largest)};
}

}  // namespace

std::optional<Finding> inspect_boost(const SlurmConf& slurm, const Settings& settings) {
  if (settings.boost == 0) return std::nullopt;
  std::string type = slurm.get("PriorityType").text;
  if (type.empty())
    type = std::string_view(IOGATE_SLURM_VERSION) < "23.11" ? "priority/basic"
                                                            : "priority/multifactor";
  const std::optional<std::string> cause =
      boost_obstacle(type, slurm.get("PrioritySiteFactorPlugin").text);
  if (!cause) return compare_with_factors(settings.boost, site_factors(slurm));
  return Finding{Level::kWarning,
                 *cause +
                     ": there is no priority boost, so IO-bound jobs are not "
                     "preferred while an SE is underused; holding and pacing still work"};
}

}  // namespace iogate

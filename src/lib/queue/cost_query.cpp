#include "queue/cost_query.hpp"

#include <fmt/core.h>

#include <charconv>

#include "util/json.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
constexpr std::string_view kQueryStart = "#!/bin/true\n#iogate-cost ";
constexpr std::string_view kAnswerStart = "iogate-cost ";

WeightSource source_from(const Json& name) {
  for (auto source = WeightSource::kTag; source != WeightSource::kStart;
       source = static_cast<WeightSource>(static_cast<int>(source) + 1)) {
    if (name.text() == name_of(source)) return source;
  }
  return WeightSource::kStart;
}

}  // namespace

std::string encode_cost_query(JobId job) { return fmt::format("{}{}\n", kQueryStart, job); }

std::optional<JobId> decode_cost_query(std::string_view script) {
  if (!script.starts_with(kQueryStart)) return std::nullopt;
  JobId job = 0;
  std::from_chars(script.data() + kQueryStart.size(), script.data() + script.size(), job);
  return job;
}

std::string encode_cost(const Classification& job, const Config& config) {
  Json claims = Json::array();
  for (const Claim& claim : job.demand.claims) {
    claims.push(Json::object({{"name", config.resources[claim.resource].name},
                              {"slots", static_cast<double>(claim.slots)},
                              {"io_bound", claim.io_bound},
                              {"replica", claim.replica}}));
  }
  const Json answer = Json::object({{"version", kVersion},
                                    {"weight", static_cast<double>(job.demand.weight)},
                                    {"source", name_of(job.source)},
                                    {"rule", job.rule != nullptr ? Json(job.rule->name) : Json()},
                                    {"claims", claims}});
  return std::string(kAnswerStart) + answer.dump();
}

bool decode_cost(std::string_view messages, const Config& config, Classification& job) {
  const std::size_t start = messages.find(kAnswerStart);
  if (start == std::string_view::npos) return false;
  const std::string_view rest = messages.substr(start + kAnswerStart.size());
  const Json answer = parse_versioned(rest.substr(0, rest.find('\n')), kVersion);
  job.demand.weight = static_cast<float>(answer["weight"].number().value_or(0));
  job.source = source_from(answer["source"]);
  const auto rule =
      std::ranges::find(config.rules, answer["rule"].text().value_or(""), &Rule::name);
  job.rule = rule != config.rules.end() ? &*rule : nullptr;
  job.demand.claims.clear();
  for (const Json& claim : answer["claims"].items()) {
    const std::optional<ResourceId> id = config.find_resource(claim["name"].text().value_or(""));
    if (!id) continue;
    job.demand.claims.push_back({*id, claim["io_bound"].is_true(), claim["replica"].is_true(),
                                 static_cast<float>(claim["slots"].number().value_or(0))});
  }
  return true;
}

}  // namespace iogate

#include "gate/queue/cost_query.hpp"

#include <fmt/format.h>

#include <charconv>

#include "common/util/json.hpp"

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

CostAnswer cost_answer(const Classification& job, const Config& config, const Place& place) {
  CostAnswer answer{job.demand.weight, job.source, std::nullopt, {}, place};
  if (job.rule != nullptr) answer.rule = job.rule->name;
  for (const Claim& claim : job.demand.claims)
    answer.claims.push_back(
        {config.resources[claim.resource].name, claim.slots, claim.io_bound, claim.replica});
  return answer;
}

std::string encode_cost(const CostAnswer& answer) {
  Json claims = Json::array();
  for (const CostAnswer::Claim& claim : answer.claims) {
    claims.push(Json::object({{"name", claim.resource},
                              {"slots", static_cast<double>(claim.slots)},
                              {"io_bound", claim.io_bound},
                              {"replica", claim.replica}}));
  }
  const std::optional<WallTime>& start = answer.place.expected_start;
  const Json json = Json::object({{"version", kVersion},
                                  {"weight", static_cast<double>(answer.weight)},
                                  {"source", name_of(answer.source)},
                                  {"rule", answer.rule},
                                  {"claims", claims},
                                  {"waited", answer.waited.count()},
                                  {"paused", answer.paused.count()},
                                  {"given", answer.given.count()},
                                  {"reason", answer.reason},
                                  {"would_hold", answer.would_hold},
                                  {"withheld", answer.is_withheld},
                                  {"position", answer.place.position},
                                  {"expected_start", start ? Json(unix_seconds(*start)) : Json()}});
  return std::string(kAnswerStart) + json.dump();
}

std::optional<CostAnswer> decode_cost(std::string_view messages) {
  const std::size_t start = messages.find(kAnswerStart);
  if (start == std::string_view::npos) return std::nullopt;
  const std::string_view rest = messages.substr(start + kAnswerStart.size());
  const Json json = parse_versioned(rest.substr(0, rest.find('\n')), kVersion);
  CostAnswer answer{static_cast<float>(json["weight"].number().value_or(0)),
                    source_from(json["source"]), json["rule"].text()};
  for (const Json& claim : json["claims"].items()) {
    answer.claims.push_back({claim["name"].text().value_or(""),
                             static_cast<float>(claim["slots"].number().value_or(0)),
                             claim["io_bound"].is_true(), claim["replica"].is_true()});
  }
  answer.waited = Seconds(json["waited"].number().value_or(0));
  answer.paused = Seconds(json["paused"].number().value_or(0));
  answer.given = Seconds(json["given"].number().value_or(0));
  answer.reason = json["reason"].text();
  answer.would_hold = json["would_hold"].text();
  answer.is_withheld = json["withheld"].is_true();
  answer.place.position = json["position"].count<std::uint32_t>();
  if (const std::optional<double> time = json["expected_start"].number())
    answer.place.expected_start = from_unix(*time);
  return answer;
}

}  // namespace iogate

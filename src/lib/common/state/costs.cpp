#include "common/state/costs.hpp"

#include <bit>
#include <charconv>

#include "common/kinds/family.hpp"
#include "common/util/error.hpp"
#include "common/util/hash.hpp"
#include "common/util/json.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;

std::uint64_t stamp_of(CostKey key, const Cost& cost) {
  std::uint64_t stamp = mix(key, cost.keeps_tags ? 1 : 0);
  const auto add = [&stamp](const std::string& resource, double figure) {
    stamp = mix(mix(stamp, stable_hash(resource)), std::bit_cast<std::uint64_t>(figure));
  };
  for (const Cost::Use& use : cost.uses) add(use.resource, use.streams);
  if (const std::optional<Cost::Opening>& opening = cost.opening) {
    for (const double figure : {opening->streams, opening->length.count(), opening->crowd})
      add(opening->resource, figure);
  }
  return stamp;
}

Json to_json(const Cost& cost) {
  Json uses = Json::array();
  for (const Cost::Use& use : cost.uses)
    uses.push(Json::object({{"name", use.resource}, {"streams", use.streams}}));
  Json json = Json::object(
      {{"uses", uses}, {"keeps_tags", cost.keeps_tags}, {"provisional", cost.is_provisional}});
  if (const std::optional<Cost::Opening>& opening = cost.opening) {
    json.set("opening", Json::object({{"name", opening->resource},
                                      {"streams", opening->streams},
                                      {"seconds", opening->length.count()},
                                      {"crowd", opening->crowd}}));
  }
  return json;
}

double amount(const Json& value) {
  constexpr double kMost = 1e12;
  const double number = value.number().value_or(-1);
  if (number < 0 || number > kMost) throw Error("a cost has a figure out of range");
  return number;
}

Cost cost_from(const Json& json) {
  Cost cost{.keeps_tags = json["keeps_tags"].is_true(),
            .is_provisional = json["provisional"].is_true()};
  for (const Json& use : json["uses"].items())
    cost.uses.push_back({use["name"].text().value_or(""), amount(use["streams"])});
  if (const Json opening = json["opening"]; !opening.is_null()) {
    cost.opening = {opening["name"].text().value_or(""), amount(opening["streams"]),
                    Seconds(amount(opening["seconds"])), amount(opening["crowd"])};
  }
  return cost;
}

CostKey key_from(const std::string& text) {
  CostKey key = 0;
  std::from_chars(text.data(), text.data() + text.size(), key, 16);
  return key;
}

}  // namespace

double Cost::streams() const {
  double sum = 0;
  for (const Use& use : uses) sum += use.streams;
  return sum;
}

CostKey cost_key(const UserClass& kind) {
  return mix(mix(kind.uid, stable_hash(kind.jobs.vo)),
             mix(stable_hash(kind.jobs.job_type), stable_hash(kind.jobs.name))) |
         1;
}

CostKey array_key(std::uint32_t uid, std::uint32_t array) { return mix(uid, array) | 1; }

void Costs::add(CostKey key, Cost cost) {
  const std::uint64_t stamp = stamp_of(key, cost);
  own_.insert_or_assign(key, Stamped{std::move(cost), stamp});
}

void Costs::add_borrowed(CostKey key, Cost cost) {
  const std::uint64_t stamp = stamp_of(key, cost);
  borrowed_stamp_ += stamp;
  borrowed_.insert_or_assign(key, Stamped{std::move(cost), stamp});
}

const Cost* Costs::find(std::uint32_t array, const UserClass& kind) const {
  for (const CostKey key : {array_key(kind.uid, array), cost_key(kind)}) {
    if (const auto found = own_.find(key); found != own_.end()) return &found->second.cost;
  }
  if (borrowed_.empty()) return nullptr;
  if (const auto found = borrowed_.find(cost_key({kEveryUser, kind.jobs}));
      found != borrowed_.end())
    return &found->second.cost;
  UserClass family = kind;
  for (std::string& name : families_of(kind.jobs.name)) {
    family.jobs.name = std::move(name);
    if (const auto found = borrowed_.find(cost_key(family)); found != borrowed_.end())
      return &found->second.cost;
  }
  return nullptr;
}

std::uint64_t Costs::stamp(CostKey array, CostKey kind) const {
  for (const CostKey key : {array, kind}) {
    if (const auto found = own_.find(key); found != own_.end()) return found->second.stamp;
  }
  return borrowed_stamp_;
}

std::string Costs::encode() const {
  const auto by_key = [](const std::unordered_map<CostKey, Stamped>& costs) {
    Json all = Json::object();
    for (const auto& [key, stamped] : costs)
      all.set(fmt::format("{:x}", key), to_json(stamped.cost));
    return all;
  };
  return Json::object(
             {{"version", kVersion}, {"own", by_key(own_)}, {"borrowed", by_key(borrowed_)}})
      .dump();
}

Costs Costs::decode(std::string_view text) {
  const Json document = parse_versioned(text, kVersion);
  Costs costs;
  for (const auto& [key, cost] : document["own"].members())
    costs.add(key_from(key), cost_from(cost));
  for (const auto& [key, cost] : document["borrowed"].members())
    costs.add_borrowed(key_from(key), cost_from(cost));
  return costs;
}

std::string costs_path(const std::string& state_dir) { return state_dir + "/costs.json"; }

}  // namespace iogate

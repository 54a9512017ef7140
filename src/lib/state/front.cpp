#include "state/front.hpp"

#include "util/json.hpp"

namespace iogate {
namespace {
constexpr int kVersion = 1;
}  // namespace

std::string front_path(const std::string& state_dir) { return state_dir + "/front.json"; }

std::string encode_front(const Front& front) {
  Json files = Json::array();
  for (const Front::File& file : front.prestage) {
    files.push(Json::object({{"storage", file.storage}, {"name", file.name}}));
  }
  Json boosts = Json::array();
  for (const Front::Boost& boost : front.boosts) {
    boosts.push(Json::object({{"job", boost.job}, {"amount", boost.amount}}));
  }
  return Json::object({{"version", kVersion}, {"prestage", files}, {"boosts", boosts}}).dump();
}

Front decode_front(std::string_view text) {
  const Json document = parse_versioned(text, kVersion);
  Front front;
  for (const Json& file : document["prestage"].items()) {
    front.prestage.push_back(
        {file["storage"].text().value_or(""), file["name"].text().value_or("")});
  }
  for (const Json& boost : document["boosts"].items()) {
    front.boosts.push_back({boost["job"].count<std::uint32_t>(), boost["amount"].count<int>()});
  }
  return front;
}

}  // namespace iogate

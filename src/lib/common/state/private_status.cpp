#include "common/state/private_status.hpp"

#include "common/util/json.hpp"

namespace iogate {
namespace {
constexpr int kVersion = 1;
}  // namespace

std::string private_status_path(const std::string& state_dir) { return state_dir + "/front.json"; }

std::string encode_private_status(const PrivateStatus& status) {
  Json files = Json::array();
  for (const PrivateStatus::File& file : status.prestage) {
    files.push(Json::object({{"storage", file.storage}, {"name", file.name}}));
  }
  Json boosts = Json::array();
  for (const PrivateStatus::Boost& boost : status.boosts) {
    boosts.push(Json::object({{"job", boost.job}, {"amount", boost.amount}}));
  }
  return Json::object({{"version", kVersion}, {"prestage", files}, {"boosts", boosts}}).dump();
}

PrivateStatus decode_private_status(std::string_view text) {
  const Json document = parse_versioned(text, kVersion);
  PrivateStatus status;
  for (const Json& file : document["prestage"].items()) {
    status.prestage.push_back(
        {file["storage"].text().value_or(""), file["name"].text().value_or("")});
  }
  for (const Json& boost : document["boosts"].items()) {
    status.boosts.push_back({boost["job"].count<std::uint32_t>(), boost["amount"].count<int>()});
  }
  return status;
}

}  // namespace iogate

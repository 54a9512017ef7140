#include "monitor/steer/fair_shares.hpp"

#include <algorithm>
#include <vector>

namespace iogate::service {
namespace {

/// The streams for each unit of share, at which `all` are used up.
double level_for(std::vector<Want> wants, double all) {
  std::ranges::sort(wants, {}, [](const Want& want) { return want.streams / want.share; });
  double shares = 0;
  for (const Want& want : wants) shares += want.share;
  double level = 0;
  for (const Want& want : wants) {
    level = all / shares;
    if (want.streams > level * want.share) break;
    all -= want.streams;
    shares -= want.share;
  }
  return level;
}

}  // namespace

std::map<Party, double> fair_shares(const std::map<Party, Want>& wants, double all) {
  struct Vo {
    Want want;
    std::vector<Want> users;
    double level = 0;
  };
  std::map<VoId, Vo> vos;
  for (const auto& [party, want] : wants) {
    Vo& vo = vos[party.vo];
    vo.want = {vo.want.streams + want.streams, want.share};
    vo.users.push_back({want.streams, 1});
  }
  std::vector<Want> of_vos;
  for (const auto& [id, vo] : vos) of_vos.push_back(vo.want);
  const double level = level_for(std::move(of_vos), all);
  for (auto& [id, vo] : vos) vo.level = level_for(std::move(vo.users), level * vo.want.share);
  std::map<Party, double> given;
  for (const auto& [party, want] : wants)
    given[party] = std::min(want.streams, vos.at(party.vo).level);
  return given;
}

}  // namespace iogate::service

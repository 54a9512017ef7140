#include "common/state/fair_shares.hpp"

#include <algorithm>

namespace iogate {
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

void Division::add(VoId vo, const Want& want) {
  if (vo >= vos_.size()) vos_.resize(vo + 1);
  vos_[vo].want = {vos_[vo].want.streams + want.streams, want.share};
  vos_[vo].users.push_back({want.streams, 1});
}

std::vector<double> Division::levels(double all) const {
  std::vector<Want> of_vos;
  for (const Vo& vo : vos_) {
    if (!vo.users.empty()) of_vos.push_back(vo.want);
  }
  const double level = level_for(std::move(of_vos), all);
  std::vector<double> levels;
  for (const Vo& vo : vos_) levels.push_back(level_for(vo.users, level * vo.want.share));
  return levels;
}

std::map<Party, double> fair_shares(const std::map<Party, Want>& wants, double all) {
  Division division;
  for (const auto& [party, want] : wants) division.add(party.vo, want);
  const std::vector<double> levels = division.levels(all);
  std::map<Party, double> given;
  for (const auto& [party, want] : wants) given[party] = std::min(want.streams, levels[party.vo]);
  return given;
}

}  // namespace iogate

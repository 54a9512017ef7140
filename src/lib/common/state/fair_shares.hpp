#pragma once

// Divides an SE's streams among VOs by their shares, and within each VO equally among its users.
// What one does not want goes to the others. The gate, the transfer slots and the brake all use it.

#include <sys/types.h>

#include <compare>
#include <map>
#include <vector>

#include "common/config/config.hpp"

namespace iogate {

/// One user in one VO. VOs that divide one share have the same id.
struct Party {
  VoId vo = 0;
  uid_t uid = 0;

  auto operator<=>(const Party&) const = default;
};

struct Want {
  double streams = 0;
  /// That of the party's VO, in any unit.
  double share = 1;
};

/// Collects what the parties want, and finds the most that any one of them gets.
class Division {
 public:
  void add(VoId vo, const Want& want);
  /// By VoId. With three users who want 1, 8 and 20 of 10 streams, the level is 4.5.
  std::vector<double> levels(double all) const;

 private:
  struct Vo {
    Want want;
    std::vector<Want> users;
  };

  std::vector<Vo> vos_;
};

/// What each party gets of `all` streams. Nobody gets more than it wants.
std::map<Party, double> fair_shares(const std::map<Party, Want>& wants, double all);

}  // namespace iogate

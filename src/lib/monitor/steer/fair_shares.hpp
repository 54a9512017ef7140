#pragma once

// Divides an SE's streams among VOs by their shares, and within each VO equally among its users.
// What one does not want goes to the others.

#include <sys/types.h>

#include <compare>
#include <map>

#include "common/config/config.hpp"

namespace iogate::service {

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

/// What each party gets of `all` streams. Nobody gets more than it wants.
std::map<Party, double> fair_shares(const std::map<Party, Want>& wants, double all);

}  // namespace iogate::service

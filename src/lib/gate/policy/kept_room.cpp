#include "gate/policy/kept_room.hpp"

#include <algorithm>

namespace iogate {
namespace {

/// The holding with which the sum, in this order, reaches `missing`; the last if it never does.
template <typename Key>
Holding completing(std::vector<Holding>& holdings, Key Holding::*order, double missing) {
  std::sort(holdings.begin(), holdings.end(),
            [order](const Holding& a, const Holding& b) { return a.*order < b.*order; });
  // Costs are single-precision, so an exact fit may fall short by a little.
  constexpr double kSlack = 1e-4;
  for (const Holding& holding : holdings) {
    missing -= holding.slots;
    if (missing <= kSlack) return holding;
  }
  return {0, holdings.back().until};
}

}  // namespace

KeptRoom keep_room(std::vector<Holding> holdings, double missing) {
  if (holdings.empty() || missing <= 0) return {.is_kept = true};
  const Time needed_at = completing(holdings, &Holding::until, missing).until;
  // The smaller jobs together do not free enough, so one at least this large has to end.
  const double least_freed = completing(holdings, &Holding::slots, missing).slots;
  return {true, needed_at, std::max(0.0, least_freed - missing)};
}

}  // namespace iogate

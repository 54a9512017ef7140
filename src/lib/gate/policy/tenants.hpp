#pragma once

// Who holds the slots of one resource, and how far they are over their shares.

#include <vector>

#include "common/state/fair_shares.hpp"
#include "common/util/flat_map.hpp"
#include "common/util/hash.hpp"
#include "gate/policy/demand.hpp"

namespace iogate {

/// Under UserShares=no, all the users of a VO are one party.
inline Party party_of(const ResourceConfig& resource, const Demand& demand) {
  return {resource.share_holder(demand.vo), resource.user_shares ? demand.user : 0};
}

inline std::uint64_t key_of(const Party& party) { return mix(party.vo, party.uid); }

/// How a plan has divided a contended resource.
struct Levels {
  /// By VoId: the share of each party. Empty if the resource is not divided.
  std::vector<double> by_vo{};
  /// The slots that were divided.
  double all = 0;
  /// The keys of the parties that want more than their shares, sorted.
  std::vector<std::uint64_t> wanting_more{};

  /// However many parties there are, each may have one slot.
  double of(const Party& party) const {
    return std::max(party.vo < by_vo.size() ? by_vo[party.vo] : 0, 1.0);
  }
};

class Tenants {
 public:
  struct Held {
    Party party{};
    double slots = 0;
    int jobs = 0;
  };

  /// Adds a job's slots, or with a `sign` of -1 takes them out.
  void count(const Party& party, const Demand& demand, double slots, int sign);
  /// It also forgets those who hold nothing.
  void set_levels(Levels levels);

  const Levels& levels() const { return levels_; }
  const FlatMap<Held>& parties() const { return parties_; }
  double slots_of(const Party& party) const { return slots_in(parties_, key_of(party)); }
  /// Those of the user or the account that the limit is for.
  double slots_under(const PartyLimit& limit) const;
  /// The slots by which the others are over their shares, if this party is within its own with
  /// `more`. Otherwise 0.
  double excess_of_others(const Party& party, double more) const;
  /// It holds nothing, or wants no more than its share.
  bool is_light(const Party& party) const;

 private:
  static double slots_in(const FlatMap<Held>& all, std::uint64_t key) {
    const Held* held = all.find(key);
    return held != nullptr ? held->slots : 0;
  }
  double excess_of(const Held& held) const;

  FlatMap<Held> parties_;
  /// Both the users and the accounts.
  FlatMap<Held> owners_;
  Levels levels_;
  double excess_ = 0;
};

}  // namespace iogate

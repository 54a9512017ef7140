#include "gate/policy/tenants.hpp"

namespace iogate {
namespace {

std::uint64_t user_key(std::uint32_t uid) { return mix(0, uid); }
std::uint64_t owning_account_key(AccountKey account) { return mix(1, account); }

void add_job(Tenants::Held& held, double slots, int sign) {
  held.jobs += sign;
  // Sums of fractions do not return to exactly 0.
  held.slots = held.jobs == 0 ? 0 : held.slots + sign * slots;
}

}  // namespace

double Tenants::excess_of(const Held& held) const {
  return levels_.by_vo.empty() ? 0 : std::max(held.slots - levels_.of(held.party), 0.0);
}

void Tenants::count(const Party& party, const Demand& demand, double slots, int sign) {
  Held& held = parties_[key_of(party)];
  held.party = party;
  excess_ -= excess_of(held);
  add_job(held, slots, sign);
  excess_ += excess_of(held);
  add_job(owners_[user_key(demand.user)], slots, sign);
  add_job(owners_[owning_account_key(demand.account)], slots, sign);
}

void Tenants::set_levels(Levels levels) {
  levels_ = std::move(levels);
  const auto is_gone = [](const Held& held) { return held.jobs == 0; };
  parties_.erase_if(is_gone);
  owners_.erase_if(is_gone);
  excess_ = 0;
  parties_.for_each([this](const Held& held) { excess_ += excess_of(held); });
}

double Tenants::slots_under(const PartyLimit& limit) const {
  return slots_in(owners_, limit.uid ? user_key(*limit.uid) : owning_account_key(limit.account));
}

bool Tenants::is_light(const Party& party) const {
  return slots_of(party) == 0 || !std::ranges::binary_search(levels_.wanting_more, key_of(party));
}

double Tenants::excess_of_others(const Party& party, double more) const {
  if (fits(1 + excess_, 1)) return 0;
  return fits(slots_of(party) + more, levels_.of(party)) ? excess_ : 0;
}

}  // namespace iogate

#include "gate/policy/ledger.hpp"

namespace iogate {

bool in_burst(const Demand& demand, ResourceId storage) {
  return demand.files.empty() && !demand.has_own_files &&
         std::any_of(demand.claims.begin(), demand.claims.end(), [storage](Claim claim) {
           return claim.resource == storage && claim.io_bound;
         });
}

bool counts_opening(const Demand& demand, const std::vector<Resource>& resources, Time now) {
  if (!demand.has_opening()) return false;
  const ResourceId id = demand.opening.resource;
  const auto claim = std::ranges::find(demand.claims, id, &Claim::resource);
  return id != demand.storage || claim == demand.claims.end() || !claim->io_bound ||
         !resources[id].limits(now).occupancy;
}

void count_slots(Ledger& ledger, const Config& config, const Demand& demand, ResourceId storage,
                 int sign) {
  for (const Claim& claim : demand.claims) {
    if (!claim.applies(storage)) continue;
    Account& account = ledger.accounts[claim.resource];
    const double slots = sign * static_cast<double>(claim.slots);
    account.running += sign;
    account.used = account.running == 0 ? 0 : account.used + slots;
    account.used_by_vo[demand.vo] += slots;
    account.tenants.count(party_of(config.resources[claim.resource], demand), demand, claim.slots,
                          sign);
    if (claim.io_bound) account.io_running += sign;
  }
}

void post(Ledger& ledger, Posting posting, const Demand& demand, ResourceId storage,
          const std::vector<Resource>& resources, const Config& config, Time now) {
  const int sign = posting == Posting::kEnd ? -1 : 1;
  const bool paced = posting != Posting::kRestore;
  const auto note_change = [now](Account& account) {
    account.last_change = std::max(account.last_change, now);
  };
  for (const FileUse& file : demand.files)
    note_change(ledger.accounts[file.storage_given(storage)]);
  count_slots(ledger, config, demand, storage, sign);
  for (const Claim& claim : demand.claims) {
    if (!claim.binds(storage)) continue;
    Account& account = ledger.accounts[claim.resource];
    note_change(account);
    const Limits& limits = resources[claim.resource].limits(now);
    // An oversized job must not stop all starts for longer than a full budget would.
    if (paced)
      account.pace.spend(sign * std::min<double>(claim.slots, limits.budget), now,
                         limits.pace_rate);
  }
  if (posting == Posting::kStart && counts_opening(demand, resources, now))
    ledger.accounts[demand.opening.resource].opening += demand.opening.streams;
  if (paced && in_burst(demand, storage)) {
    const double rate =
        resources[storage].limits(now).user_burst / config.settings.same_file_window.count();
    if (rate > 0) ledger.bursts[burst_id(demand.user, storage)].spend(sign, now, rate);
  }
}

}  // namespace iogate

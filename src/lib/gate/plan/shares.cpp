#include "gate/plan/shares.hpp"

namespace iogate {
namespace {

constexpr Cause kVoShare{"share", Cause::Kind::kShare,
                         "VO share {have:.5g} + {need:.5g} > {limit:.5g}", "VO share in use"};
constexpr Cause kUserShare{"user_share", Cause::Kind::kShare,
                           "user's share {have:.5g} + {need:.5g} > {limit:.5g}",
                           "user's share in use"};

/// One slot for a culprit, and one for a bystander.
constexpr double kLeastDivided = 2;

}  // namespace

Shares::Shares(const Judge& judge) : judge_(&judge), resources_(judge.resources.size()) {}

void Shares::note_wanted(const Demand& demand, std::uint32_t tasks) {
  for (const Claim& claim : demand.claims) {
    if (!claim.io_bound) continue;
    const Party party = party_of(judge_->config.resources[claim.resource], demand);
    Part& part = resources_[claim.resource].parts[key_of(party)];
    part.party = party;
    part.wanted += static_cast<double>(claim.slots) * tasks;
  }
}

/// Jobs that overload an SE within its budget show that the budget is more than it has.
double Shares::slots_to_divide(ResourceId id) const {
  const Limits& limits = judge_->limits(id);
  const double used = judge_->ledger.accounts[id].used;
  if (!limits.load_blocks() || !limits.occupancy || used >= limits.budget) return limits.budget;
  return std::min(std::max(used / std::max(limits.occupancy->fill, 1.0), kLeastDivided),
                  limits.budget);
}

Levels Shares::divide(ResourceId id) {
  Contest& contest = resources_[id];
  const Limits& limits = judge_->limits(id);
  if (contest.parts.size() == 0 || (limits.load_blocks() && !limits.is_own_load)) return {};
  judge_->ledger.accounts[id].tenants.parties().for_each([&](const Tenants::Held& held) {
    if (held.slots == 0) return;
    Part& part = contest.parts[key_of(held.party)];
    part.party = held.party;
    part.wanted += held.slots;
  });
  const double all = slots_to_divide(id);
  double wanted = 0;
  contest.parts.for_each([&](const Part& part) { wanted += part.wanted; });
  if (contest.parts.size() < 2 || fits(wanted, all)) return {};

  any_ = true;
  Division division;
  contest.parties.resize(judge_->config.vos.size());
  contest.parts.for_each([&](const Part& part) {
    division.add(part.party.vo,
                 {part.wanted, judge_->config.resources[id].share_of(part.party.vo)});
    ++contest.parties[part.party.vo];
  });
  Levels levels{division.levels(all), all};
  contest.parts.for_each([&](const Part& part) {
    if (!fits(part.wanted, levels.of(part.party)))
      levels.wanting_more.push_back(key_of(part.party));
  });
  std::ranges::sort(levels.wanting_more);
  return levels;
}

Shares::Part* Shares::part_of(ResourceId id, const Demand& demand) {
  if (resources_[id].parties.empty()) return nullptr;
  return resources_[id].parts.find(key_of(party_of(judge_->config.resources[id], demand)));
}

Verdict Shares::check(const Demand& demand, ResourceId storage, Standing standing) {
  for (const Claim& claim : demand.claims) {
    Part* part = claim.binds(storage) ? part_of(claim.resource, demand) : nullptr;
    if (part == nullptr) continue;
    const Tenants& tenants = judge_->ledger.accounts[claim.resource].tenants;
    const double used = tenants.slots_of(part->party) + part->kept;
    const double level = tenants.levels().of(part->party);
    Standing own = Standing::kBorrower;
    if (fits(part->wanted, level)) {
      own = Standing::kLight;
    } else if (used == 0) {
      own = Standing::kFirstJob;
    } else if (fits(used + claim.slots, level)) {
      own = Standing::kWithinShare;
    }
    if (std::max(own, part->best) <= standing) continue;
    part->best = std::max(own, part->best);
    const bool is_whole_vo = !judge_->config.resources[claim.resource].shares.empty() &&
                             resources_[claim.resource].parties[part->party.vo] == 1;
    return hold(is_whole_vo ? kVoShare : kUserShare, claim.resource, used, claim.slots, level);
  }
  return {};
}

bool Shares::keeps(ResourceId id) const {
  return id != kNoResource && !resources_[id].parties.empty() &&
         !judge_->config.resources[id].shares.empty();
}

void Shares::keep(const Demand& demand, ResourceId storage, std::uint32_t tasks) {
  for (const Claim& claim : demand.claims) {
    if (!claim.binds(storage) || !keeps(claim.resource)) continue;
    Part* part = part_of(claim.resource, demand);
    if (part == nullptr) continue;
    const Levels& levels = judge_->ledger.accounts[claim.resource].tenants.levels();
    const double used = judge_->ledger.accounts[claim.resource].tenants.slots_of(part->party);
    const double room = std::max(levels.by_vo[part->party.vo] - used - part->kept, 0.0);
    const double slots = std::min(room, static_cast<double>(claim.slots) * tasks);
    part->kept += slots;
    resources_[claim.resource].kept += slots;
  }
}

}  // namespace iogate

#include "gate/plan/shares.hpp"

namespace iogate {
namespace {

constexpr Cause kShare{"share", Cause::Kind::kShare,
                       "VO share {have:.5g} + {need:.5g} > {limit:.5g}"};

/// Sums of costs do not return to exactly 0.
bool is_unused(double slots) { return fits(1 + slots, 1); }

}  // namespace

Shares::Shares(const Judge& judge) : judge_(&judge), parts_(judge.resources.size()) {
  const std::size_t vos = judge.config.vos.size();
  for (ResourceId id = 0; id < parts_.size(); ++id) {
    if (judge.config.resources[id].shares.empty()) continue;
    any_ = true;
    parts_[id].resize(vos);
    for (VoId vo = 0; vo < vos; ++vo) {
      part_of(id, vo)->used += judge.ledger.accounts[id].used_by_vo[vo];
    }
  }
}

Shares::Part* Shares::part_of(ResourceId id, VoId vo) {
  if (parts_[id].empty()) return nullptr;
  return &parts_[id][judge_->config.resources[id].share_holder(vo)];
}

void Shares::note_wanted(const Demand& demand) {
  for (const Claim& claim : demand.claims) {
    Part* part = part_of(claim.resource, demand.vo);
    if (part != nullptr && claim.io_bound) part->wanted = true;
  }
}

void Shares::divide() {
  for (ResourceId id = 0; id < parts_.size(); ++id) {
    double total = 0;
    for (std::size_t vo = 0; vo < parts_[id].size(); ++vo) {
      Part& part = parts_[id][vo];
      if (!part.wanted && is_unused(part.used)) continue;
      part.entitled = judge_->config.resources[id].share_of(static_cast<VoId>(vo));
      total += part.entitled;
    }
    for (Part& part : parts_[id]) {
      part.entitled = total > 0 ? judge_->limits(id).budget * part.entitled / total : 0;
    }
  }
}

Verdict Shares::check(const Demand& demand, ResourceId storage) {
  for (const Claim& claim : demand.claims) {
    Part* part = part_of(claim.resource, demand.vo);
    if (part == nullptr || !claim.binds(storage)) continue;
    // A VO that runs nothing may start one job, however small its share.
    const bool within = is_unused(part->used) || fits(part->used + claim.slots, part->entitled);
    if (within && !part->exhausted) continue;
    part->exhausted = true;
    return hold(kShare, claim.resource, part->used, claim.slots, part->entitled);
  }
  return {};
}

void Shares::charge(const Demand& demand, ResourceId storage) {
  for (const Claim& claim : demand.claims) {
    Part* part = part_of(claim.resource, demand.vo);
    if (part != nullptr && claim.binds(storage)) part->used += claim.slots;
  }
}

void Shares::keep(const Demand& demand, ResourceId storage, std::uint32_t tasks) {
  for (const Claim& claim : demand.claims) {
    Part* part = part_of(claim.resource, demand.vo);
    if (part == nullptr || !claim.binds(storage)) continue;
    const double room = std::max(0.0, part->entitled - part->used);
    const double slots = std::min(room, static_cast<double>(claim.slots) * tasks);
    part->kept += slots;
    part->used += slots;
  }
}

double Shares::kept(ResourceId id) const {
  double slots = 0;
  for (const Part& part : parts_[id]) slots += part.kept;
  return slots;
}

}  // namespace iogate

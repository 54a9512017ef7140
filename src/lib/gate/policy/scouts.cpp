#include "gate/policy/scouts.hpp"

#include <algorithm>
#include <cmath>

namespace iogate {
namespace {

constexpr double kFirstBatch = 4;
/// Each light scout makes room for so many more, beside the one in its own place.
constexpr double kGrowth = 3;
/// The rest are in report intervals. A job has had time to begin its reading after the first.
constexpr double kTellingAge = 0.6;
constexpr double kPatience = 2;
/// Light jobs of a minute ago say nothing about the next flood.
constexpr double kHalfLife = 2;

}  // namespace

double Scouts::light_of(const User& user, Time now) const {
  return user.light * std::exp2(-(now - user.counted_at) / (kHalfLife * interval_));
}

Scouts::Batch Scouts::batch_of(const Demand& demand, const std::vector<Resource>& resources,
                               Time now) const {
  const auto found = users_.find(demand.user);
  if (found == users_.end() || are_nodes_silent_ ||
      resources[demand.scouts].limits(now).state == LoadState::kUnknown)
    return {0, kFirstBatch};
  const User& user = found->second;
  Batch batch{static_cast<double>(user.unmeasured),
              kFirstBatch + std::round(kGrowth * light_of(user, now)), user.unmeasured};
  // Jobs that each have a name of their own never become known, so the heavy ones stop the flood.
  for (const auto& [kind, heavy] : user.heavy) {
    if (batch.is_full()) break;
    const Limits& limits = resources[heavy.first].limits(now);
    if (limits.load_blocks() || (limits.occupancy && limits.occupancy->fill >= 1)) ++batch.taken;
  }
  return batch;
}

void Scouts::start(JobId id, const Demand& demand, CostKey kind, Time now) {
  end(id, now);
  scouts_[id] = {demand.user, kind};
  ++users_.try_emplace(demand.user, User{.counted_at = now}).first->second.unmeasured;
  deadlines_.emplace_back(now + kPatience * interval_, id);
}

void Scouts::release(const Scout& scout) {
  User& user = users_.at(scout.user);
  if (scout.loads == kNoResource) {
    --user.unmeasured;
  } else if (--user.heavy.at(scout.kind).second == 0) {
    user.heavy.erase(scout.kind);
  }
}

void Scouts::count_light(std::uint32_t uid, Time now) {
  User& user = users_.at(uid);
  user.light = light_of(user, now) + 1;
  user.counted_at = now;
}

void Scouts::measure(const LiveJobs::Job& job, Time now) {
  if (!job.measured) return;
  are_nodes_silent_ = false;
  heard_ = now;
  const auto found = scouts_.find(job.id);
  if (found == scouts_.end() || *job.measured < kTellingAge * interval_) return;
  Scout& scout = found->second;
  const auto busiest = std::ranges::max_element(job.uses, {}, &LiveJobs::Use::streams);
  if (busiest == job.uses.end() || fits(busiest->streams, kNegligibleStreams))
    return end(job.id, now);
  if (scout.loads != kNoResource) return;
  release(scout);
  scout.loads = busiest->resource;
  User& user = users_.at(scout.user);
  ++user.heavy.try_emplace(scout.kind, scout.loads, 0).first->second.second;
  user.light = 0;
}

void Scouts::end(JobId id, Time now) {
  const auto entry = scouts_.extract(id);
  if (entry.empty()) return;
  release(entry.mapped());
  if (entry.mapped().loads == kNoResource) count_light(entry.mapped().user, now);
}

void Scouts::advance(Time now) {
  for (; due() <= now; deadlines_.pop_front()) {
    const auto found = scouts_.find(deadlines_.front().second);
    if (found == scouts_.end() || found->second.loads != kNoResource) continue;
    are_nodes_silent_ = heard_ + kPatience * interval_ <= now;
    end(found->first, now);
  }
  std::erase_if(users_, [&](const auto& entry) {
    const User& user = entry.second;
    return user.unmeasured == 0 && user.heavy.empty() && kGrowth * light_of(user, now) < 0.5;
  });
}

Time Scouts::due() const { return deadlines_.empty() ? Time::max() : deadlines_.front().first; }

}  // namespace iogate

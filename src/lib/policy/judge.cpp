#include "policy/judge.hpp"

#include <cmath>

#include "util/hash.hpp"

namespace iogate {
namespace {

Verdict hold(Cause cause, ResourceId resource, double have, double need, double limit) {
  return {.cause = cause,
          .resource = resource,
          .have = static_cast<float>(have),
          .need = static_cast<float>(need),
          .limit = static_cast<float>(limit)};
}

double unit_interval(std::uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

}  // namespace

Seconds leader_time(const Config& config, ResourceId storage) {
  return config.resources[storage].leader_time.value_or(config.settings.same_file_window);
}

Verdict Judge::choose(const Demand& demand, bool overdue, std::uint64_t dice) const {
  if (!demand.has_replicas()) return decide(demand, demand.storage, overdue);
  // A CPU-bound job is admitted everywhere, but is still better off away from a blocked SE.
  constexpr double kBlockedScore = 1e-9;
  Verdict best;
  double best_score = 0;
  double total = 0;
  for (const Claim& claim : demand.claims) {
    if (!claim.replica) break;
    const Verdict verdict = decide(demand, claim.resource, overdue);
    if (!verdict.admitted()) {
      // Later causes are nearer to a start, so they say more about the wait.
      if (total == 0 && verdict.cause > best.cause) best = verdict;
      continue;
    }
    const Limits& limits = resources[claim.resource].limits(now);
    const double own = limits.closed || limits.load_blocks ? kBlockedScore : score(demand, claim);
    total += own;
    const bool wins = config.replica_choice == ReplicaChoice::kBest
                          ? own > best_score
                          : unit_interval(mix(dice, claim.resource)) * total < own;
    if (wins) {
      best = verdict;
      best_score = own;
    }
  }
  return best;
}

double Judge::score(const Demand& demand, const Claim& replica) const {
  constexpr double kLeast = 0.01;
  constexpr double kUnknownHeadroom = 0.25;
  constexpr double kAffinity = 4;
  const Resource& resource = resources[replica.resource];
  const Limits& limits = resource.limits(now);
  const double free = std::max(limits.budget - ledger.accounts[replica.resource].used, kLeast);
  double headroom = limits.fallback ? kUnknownHeadroom : 1;
  if (limits.load) headroom = std::max(1 - *limits.load / resource.high(), kLeast);
  const bool serves = std::any_of(demand.files.begin(), demand.files.end(), [&](FileUse file) {
    const std::uint64_t id = FilePacer::id_of(file.key, replica.resource);
    return files.find(id) != nullptr || (promised != nullptr && promised->contains(id));
  });
  return free * headroom * (serves ? kAffinity : 1);
}

// A sweep calls this for every waiting job.
[[gnu::flatten]] Verdict Judge::decide(const Demand& demand, ResourceId storage,
                                       bool overdue) const {
  for (const FileUse& file : demand.files)
    files.prefetch(FilePacer::id_of(file.key, file.storage_given(storage)));
  for (const Claim& claim : demand.claims) {
    if (!claim.io_bound || !claim.applies(storage)) continue;
    if (const Verdict verdict = check_load(claim, overdue); !verdict.admitted()) return verdict;
  }
  for (std::size_t i = 0; i < demand.files.size(); ++i) {
    Verdict verdict = check_file(demand.files[i], demand.files[i].storage_given(storage));
    verdict.file = static_cast<std::uint16_t>(i);
    if (!verdict.admitted()) return verdict;
  }
  if (const Verdict verdict = check_burst(demand, storage); !verdict.admitted()) return verdict;
  for (const Claim& claim : demand.claims) {
    if (!claim.io_bound || !claim.applies(storage)) continue;
    Verdict verdict = check_room(claim, overdue);
    verdict.fallback = resources[claim.resource].limits(now).fallback;
    if (!verdict.admitted()) return verdict;
  }
  return {.overdue = overdue, .resource = storage};
}

Verdict Judge::check_load(const Claim& claim, bool overdue) const {
  const Limits& limits = resources[claim.resource].limits(now);
  if (limits.closed) return hold(Cause::kClosed, claim.resource, 0, 0, 0);
  if (!limits.load_blocks) return {};
  if (overdue && now >= ledger.accounts[claim.resource].next_trickle) return {};
  return hold(Cause::kLoad, claim.resource, limits.load.value_or(0), 0, limits.threshold);
}

Verdict Judge::check_file(const FileUse& file, ResourceId storage) const {
  const Settings& settings = config.settings;
  const std::uint64_t id = FilePacer::id_of(file.key, storage);
  const FilePacer::Record* record = files.find(id);
  int ahead = 0;
  if (promised != nullptr) {
    if (const auto found = promised->find(id); found != promised->end()) ahead = found->second;
  }
  if (record == nullptr && ahead == 0) return {};

  const int running = ahead + (record != nullptr ? record->running : 0);
  if (settings.same_file_running > 0 && running >= settings.same_file_running) {
    return hold(Cause::kFileRunning, storage, running, 1, settings.same_file_running);
  }
  if (config.resources[storage].same_file == SameFile::kLeader) {
    // With no job running on a cold file, its leader has failed and the next job leads.
    if (running == 0 || (record != nullptr && now >= record->warm_at)) return {};
    if (record != nullptr) retry(record->warm_at);
    return hold(Cause::kLeader, storage, 0, 1, leader_time(config, storage).count());
  }
  if (!settings.same_file) return check_spacing(record, ahead, storage);
  const int most = *settings.same_file;
  if (most == 0) return {};
  const int left = most - ahead;
  if (left > 0) {
    if (record == nullptr || std::ssize(record->starts) < left) return {};
    const Time free_at = *(record->starts.end() - left) + settings.same_file_window;
    if (now >= free_at) return {};
    retry(free_at);
  }
  return hold(Cause::kSameFile, storage, most, 1, most);
}

Verdict Judge::check_spacing(const FilePacer::Record* record, int ahead, ResourceId storage) const {
  const Limits& limits = resources[storage].limits(now);
  const double spent = record != nullptr ? record->spacing.spent_at(now, limits.file_rate) : 0;
  const double wanted = spent + ahead + 1;
  if (fits(wanted, limits.file_burst)) return {};
  if (ahead == 0) retry(now + Seconds((wanted - limits.file_burst) / limits.file_rate));
  const double per_window = limits.file_rate * config.settings.same_file_window.count();
  return hold(Cause::kSameFile, storage, 0, 1, std::round(10 * per_window) / 10);
}

Verdict Judge::check_burst(const Demand& demand, ResourceId storage) const {
  if (!in_burst(demand, storage)) return {};
  const double limit = resources[storage].limits(now).user_burst;
  const auto found = ledger.bursts.find(burst_id(demand.user, storage));
  if (limit == 0 || found == ledger.bursts.end()) return {};
  const double rate = limit / config.settings.same_file_window.count();
  const double wanted = found->second.spent_at(now, rate) + 1;
  if (fits(wanted, limit)) return {};
  retry(now + Seconds((wanted - limit) / rate));
  return hold(Cause::kBurst, storage, 0, 1, limit);
}

Verdict Judge::check_room(const Claim& claim, bool overdue) const {
  const Limits& limits = resources[claim.resource].limits(now);
  const Account& account = ledger.accounts[claim.resource];
  // CPU-bound jobs are never held, so "alone" cannot wait for them to end.
  const bool runs_alone = account.io_running == 0 && limits.budget > 0 &&
                          (overdue || !fits(claim.slots, limits.budget));
  if (!runs_alone && !fits(account.used + claim.slots, limits.budget)) {
    return hold(Cause::kBudget, claim.resource, account.used, claim.slots, limits.budget);
  }
  const double wanted = account.pace.spent_at(now, limits.pace_rate) +
                        std::min<double>(claim.slots, limits.pace_burst);
  const bool behind = lines != nullptr && (*lines)[claim.resource] != 0;
  if (!fits(wanted, limits.pace_burst)) {
    if (!behind) retry(now + Seconds((wanted - limits.pace_burst) / limits.pace_rate));
    return hold(Cause::kPace, claim.resource, 0, claim.slots, limits.pace_rate);
  }
  if (behind) return hold(Cause::kQueue, claim.resource, account.used, claim.slots, limits.budget);
  return {};
}

void Judge::retry(Time at) const {
  if (retry_at != nullptr) *retry_at = std::min(*retry_at, at);
}

}  // namespace iogate

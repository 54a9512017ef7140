#include "monitor/steer/time_accounts.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::service {
namespace {

/// A job stays listed for this long after its latest delay, so that the gate gets its last figures.
constexpr Seconds kAfterDelay{3};
/// A gate that is restarting may need this long for them.
constexpr Seconds kLongestUnconfirmed{600};

/// While a job loses time its figures move in whole seconds, so that the list is seldom new.
LostTime in_whole_seconds(const LostTime& lost) {
  const auto whole = [](Seconds time) { return Seconds(std::floor(time.count())); };
  return {whole(lost.total), whole(lost.waited), whole(lost.paused)};
}

}  // namespace

LostTime TimeAccounts::Account::lost_at(Time now) const {
  const auto passed_if = [&](bool condition) {
    return condition ? std::max(now - counted_until, Seconds(0)) : Seconds(0);
  };
  LostTime sum = lost;
  return sum += {passed_if(is_delayed()), passed_if(waiters > 0), passed_if(is_paused)};
}

TimeAccounts::Account& TimeAccounts::advanced(const JobKey& key, Time now) {
  Account& account = accounts_[key];
  account.lost = account.lost_at(now);
  account.counted_until = now;
  if (account.is_delayed()) account.delayed_until = now;
  if (account.delayed_until < now) account.delayed_from = now;
  return account;
}

void TimeAccounts::wait(const JobKey& key, int count, Time now) {
  const auto account = accounts_.find(key);
  advanced(key, now).waiters += count;
  // Most transfers begin in the instant that they ask, and the gate need not hear of those.
  if (account == accounts_.end()) return;
  const Account& known = account->second;
  if (!known.is_delayed() && known.lost == LostTime{} && known.concerns_until < now)
    accounts_.erase(account);
}

void TimeAccounts::set_paused(const JobKey& key, bool is_paused, Time now) {
  advanced(key, now).is_paused = is_paused;
}

void TimeAccounts::add_unseen_wait(const JobKey& key, Seconds length, Time now) {
  Account& account = advanced(key, now);
  const Time from =
      std::max(now - length, account.is_delayed() ? Time::min() : account.delayed_until);
  if (from >= account.delayed_from) return;
  const Seconds uncounted = std::exchange(account.delayed_from, from) - from;
  account.lost += {.total = uncounted, .waited = uncounted};
  account.delayed_until = now;
  account.trusted_until = now + trust_;
}

void TimeAccounts::note_concern(const JobKey& key, Time until, Time now) {
  advanced(key, now).concerns_until = until;
}

std::vector<Delay> TimeAccounts::delays(Time now) const {
  std::vector<Delay> all;
  for (const auto& [key, account] : accounts_) {
    if (all.size() == kMostDelays) break;
    const bool is_over = !account.is_delayed() && now > account.delayed_until + kAfterDelay / 2;
    all.push_back({key.job, key.uid, account.allowance ? account.allowance->run : 0,
                   is_over ? account.lost : in_whole_seconds(account.lost_at(now))});
  }
  return all;
}

std::vector<JobKey> TimeAccounts::take(const std::vector<Allowance>& allowances, Time now) {
  std::vector<JobKey> changed;
  for (const Allowance& allowance : allowances) {
    const JobKey key{allowance.job, allowance.uid};
    if (!accounts_.contains(key)) continue;
    const bool could_pause = may_pause(key, now);
    Account& account = advanced(key, now);
    const std::optional<Allowance> before = std::exchange(account.allowance, allowance);
    if (before && before->run == allowance.run) {
      account.lost.raise_to(allowance.lost);
    } else {
      if (before) account.lost = {};
      account.lost += allowance.lost;
      account.is_noticed = allowance.lost.total >= kLeastLoss;
    }
    if (!before || before->vo != allowance.vo || could_pause != may_pause(key, now))
      changed.push_back(key);
  }
  return changed;
}

TimeAccounts::Events TimeAccounts::check(Time now) {
  Events events;
  for (auto& [key, account] : accounts_) {
    if (!account.is_delayed()) continue;
    if (!has_time_left(account, now)) {
      events.exhausted.push_back(key);
    } else if (account.allowance && account.lost_at(now).total >= kLeastLoss &&
               !std::exchange(account.is_noticed, true)) {
      events.noticed.push_back(key);
    }
  }
  std::erase_if(accounts_, [&](const auto& entry) {
    const Account& account = entry.second;
    const Seconds confirmed = account.allowance ? account.allowance->lost.total : Seconds(0);
    const bool is_settled = !has_gate_ || account.lost.total < confirmed + Seconds(0.001);
    return !account.is_delayed() && now > account.concerns_until &&
           now > account.delayed_until + (is_settled ? kAfterDelay : kLongestUnconfirmed);
  });
  return events;
}

bool TimeAccounts::has_time_left(const Account& account, Time now) const {
  if (!has_gate_) return true;
  const Seconds lost = account.lost_at(now).total;
  const std::optional<Allowance>& known = account.allowance;
  if (known && lost >= known->most) return false;
  return now < account.trusted_until ||
         lost < (known ? std::max(known->given, known->lost.total + trust_) : trust_);
}

const Allowance* TimeAccounts::allowance(const JobKey& key) const {
  const auto found = accounts_.find(key);
  return found != accounts_.end() && found->second.allowance ? &*found->second.allowance : nullptr;
}

bool TimeAccounts::may_wait(const JobKey& key, Time now) const {
  const auto found = accounts_.find(key);
  return found == accounts_.end() || has_time_left(found->second, now);
}

bool TimeAccounts::may_pause(const JobKey& key, Time now) const {
  const Allowance* known = allowance(key);
  return known != nullptr && known->may_be_paused && may_wait(key, now);
}

std::optional<LostTime> TimeAccounts::lost(const JobKey& key, Time now) const {
  const auto found = accounts_.find(key);
  return found != accounts_.end() ? std::optional(found->second.lost_at(now)) : std::nullopt;
}

}  // namespace iogate::service

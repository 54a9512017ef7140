#include "monitor/steer/brake.hpp"

#include <utility>

namespace iogate::service {
namespace {

/// Streams come whole, so a limit is met to the nearest one.
constexpr double kSlack = 0.5;
/// Dividing the streams takes a look at every user, so among many it is not done for each change.
constexpr Seconds kDivisionPausePerUser{0.0002};
/// An estimate of the capacity may dip by this factor for a poll or two.
constexpr double kDip = 2;

/// What each user who is to be slowed may have. The others are left out.
std::map<Party, double> shares_of_heavy_users(std::map<Party, Want> wants, double limit) {
  double total = 0;
  for (const auto& [party, want] : wants) total += want.streams;
  if (total <= limit + kSlack) return {};
  // Nobody under an equal share is slowed. Nor does a dip make one of the lighter users a culprit.
  const auto users = static_cast<double>(wants.size());
  const double light = std::max(limit, std::min(kDip * limit, total - 1)) / users;
  double left = limit;
  std::erase_if(wants, [&](const auto& entry) {
    const double streams = entry.second.streams;
    if (streams <= light) left -= streams;
    return streams <= light;
  });
  const double least = limit * static_cast<double>(wants.size()) / users / kDip;
  std::map<Party, double> shares = fair_shares(wants, std::max(left, least));
  std::erase_if(shares,
                [&](const auto& entry) { return entry.second >= wants.at(entry.first).streams; });
  return shares;
}

}  // namespace

void Brake::count(JobId id, int sign) {
  const auto& [use, is_paused] = jobs_.at(id);
  running_streams_ += sign * use.exempt;
  (is_paused ? paused_streams_ : running_streams_) += sign * use.pausable;
  if (is_paused) paused_steps_ += sign * use.steps;
  User& user = users_[use.party];
  user.share = use.share;
  user.most = use.most;
  if (use.most) limited_jobs_ += sign;
  user.pausable += sign * use.pausable;
  user.exempt += sign * use.exempt;
  if (sign > 0) {
    user.jobs.insert(id);
    widths_.insert(use.pausable);
  } else {
    user.jobs.erase(id);
    widths_.erase(widths_.find(use.pausable));
  }
}

void Brake::update(JobId id, const Use& use, Time now) {
  const auto [found, is_new] = jobs_.try_emplace(id);
  const Party before = is_new ? use.party : found->second.use.party;
  if (!is_new) count(id, -1);
  found->second.use = use;
  count(id, 1);
  enter_turns(id, now);
  if (use.pausable + use.exempt == 0) {
    count(id, -1);
    jobs_.erase(found);
  }
  for (const Party& party : {before, use.party}) {
    const auto user = users_.find(party);
    if (user != users_.end() && user->second.jobs.empty()) users_.erase(user);
  }
  // Sums of fractions do not return to exactly 0.
  if (jobs_.empty()) running_streams_ = paused_streams_ = 0;
}

void Brake::enter_turns(JobId id, Time now) {
  const Use& use = jobs_.at(id).use;
  turns_.update(id, users_.at(use.party).part ? use.pausable : 0, now);
  follow_turns(id);
}

void Brake::follow_turns(JobId id) {
  const bool is_paused = turns_.is_paused(id);
  if (is_paused == jobs_.at(id).is_paused) return;
  count(id, -1);
  jobs_.at(id).is_paused = is_paused;
  count(id, 1);
  orders_.push_back({id, is_paused});
}

void Brake::divide(const std::map<Party, Want>& transfers, Time now) {
  std::map<Party, Want> wants = transfers;
  for (const auto& [party, user] : users_) {
    Want& want = wants[party];
    want = {want.streams + user.exempt + user.pausable, user.share};
  }
  next_division_ = now + static_cast<double>(wants.size()) * kDivisionPausePerUser;
  std::map<Party, Want> allowed_wants = wants;
  std::map<Party, double> shares;
  for (const auto& [party, user] : users_) {
    if (!user.most || wants.at(party).streams <= *user.most + kSlack) continue;
    shares[party] = allowed_wants.at(party).streams = *user.most;
  }
  if (limit_) {
    for (const auto& [party, share] : shares_of_heavy_users(std::move(allowed_wants), *limit_))
      shares[party] = share;
  }
  double allowed = 0;
  for (auto& [party, user] : users_) {
    const bool was_slowed = std::exchange(user.part, std::nullopt).has_value();
    if (const auto share = shares.find(party); share != shares.end() && user.pausable > 0) {
      // The user's own transfers, which wait their turn, can claim half of the share.
      const double in_slots =
          std::min(wants.at(party).streams - user.exempt - user.pausable, share->second / 2);
      const double part = (share->second - user.exempt - in_slots) / user.pausable;
      user.part = std::clamp(part, Turns::kLeastPart, 1.0);
      allowed += *user.part * user.pausable;
    }
    if (was_slowed == user.part.has_value()) continue;
    for (const JobId id : std::set(user.jobs)) enter_turns(id, now);
  }
  turns_.allow(allowed, now);
}

std::vector<Brake::Order> Brake::decide(std::optional<double> limit,
                                        const std::map<Party, Want>& transfers, Time now) {
  const bool is_limited = limit || limited_jobs_ > 0;
  const bool has_changed = limit_ != limit || was_limited_ != is_limited;
  const bool divides = has_changed || (is_limited && now >= next_division_);
  limit_ = limit;
  was_limited_ = is_limited;
  if (divides) divide(transfers, now);
  const auto part_of = [this](JobId id) {
    return users_.at(jobs_.at(id).use.party).part.value_or(1);
  };
  std::vector<JobId> changed;
  due_ = turns_.decide(part_of, now, changed);
  if (is_limited && !divides) due_ = std::min(due_, next_division_);
  for (const JobId id : changed) follow_turns(id);
  return std::exchange(orders_, {});
}

}  // namespace iogate::service

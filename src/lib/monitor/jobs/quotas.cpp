#include "monitor/jobs/quotas.hpp"

#include <algorithm>

#include "common/util/error.hpp"

namespace iogate::service {

void RateLimit::take(Time now) {
  // The half keeps rounding from deciding about the burst's last request.
  if (requests_.spent_at(now, scale_ * kPerSecond) > scale_ * kBurst - 0.5) {
    throw Error("too many requests; the limit is {} at once and then {} a second", scale_ * kBurst,
                scale_ * kPerSecond);
  }
  requests_.spend(1, now, scale_ * kPerSecond);
}

void Quotas::connect(uid_t uid, Time now) {
  User& own = user(uid);
  if (own.connections == scale_ * kConnectionsPerUser) {
    throw Error("too many connections; the limit for one user is {}", own.connections);
  }
  if (connections_ == total_) {
    throw Error("too many connections; the limit for all users is {}", total_);
  }
  own.rate.take(now);
  ++own.connections;
  ++connections_;
}

void Quotas::disconnect(uid_t uid) {
  --user(uid).connections;
  --connections_;
}

void Quotas::forget_idle_users(Time now) {
  std::erase_if(users_, [now](const auto& entry) {
    return entry.second.connections == 0 && entry.second.rate.is_rested(now);
  });
}

void UserTurns::add(uid_t uid, std::function<void()> task) {
  auto& own = waiting_[uid];
  if (own.size() == kWaitingPerUser)
    throw Error("too many questions wait; the limit for one user is {}", kWaitingPerUser);
  own.push_back(std::move(task));
  if (!is_busy_) done();
}

void UserTurns::done() {
  is_busy_ = !waiting_.empty();
  if (!is_busy_) return;
  auto next = waiting_.upper_bound(last_);
  if (next == waiting_.end()) next = waiting_.begin();
  last_ = next->first;
  const std::function<void()> task = std::move(next->second.front());
  next->second.pop_front();
  if (next->second.empty()) waiting_.erase(next);
  task();
}

}  // namespace iogate::service

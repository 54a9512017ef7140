#include "monitor/jobs/quotas.hpp"

#include <algorithm>

#include "util/error.hpp"

namespace iogate::service {

void RateLimit::take(Time now) {
  constexpr Seconds kEach{1.0 / kPerSecond};
  const Time from = std::max(paid_until_, now);
  // The half keeps rounding from deciding about the burst's last request.
  if (from - now > (kBurst - 0.5) * kEach) {
    throw Error("too many requests; the limit is {} at once and then {} a second", kBurst,
                kPerSecond);
  }
  paid_until_ = from + kEach;
}

void Quotas::connect(uid_t uid, Time now) {
  User& user = users_[uid];
  if (user.connections == kConnectionsPerUser) {
    throw Error("too many connections; the limit for one user is {}", kConnectionsPerUser);
  }
  if (connections_ == total_) {
    throw Error("too many connections; the limit for all users is {}", total_);
  }
  user.rate.take(now);
  ++user.connections;
  ++connections_;
}

void Quotas::disconnect(uid_t uid) {
  --users_[uid].connections;
  --connections_;
}

void Quotas::forget_idle_users(Time now) {
  std::erase_if(users_, [now](const auto& entry) {
    return entry.second.connections == 0 && entry.second.rate.is_rested(now);
  });
}

}  // namespace iogate::service

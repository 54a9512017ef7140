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

}  // namespace iogate::service

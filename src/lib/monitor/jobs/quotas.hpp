#pragma once

#include <sys/types.h>

#include <cstddef>
#include <map>

#include "util/time.hpp"

namespace iogate::service {

/// Allows a burst of requests, and then a steady rate.
class RateLimit {
 public:
  static constexpr int kPerSecond = 20;
  static constexpr int kBurst = 100;

  /// Counts one request. Throws Error, and counts nothing, if it is over the limit.
  void take(Time now);
  bool is_rested(Time now) const { return paid_until_ <= now; }

 private:
  /// When the steady rate will have caught up with the requests so far.
  Time paid_until_ = Time::min();
};

/// The limits of ordinary users. Each call that takes something throws Error past its limit.
class Quotas {
 public:
  static constexpr std::size_t kConnectionsPerUser = 256;

  /// `total` is the most connections for all these users together.
  explicit Quotas(std::size_t total) : total_(total) {}

  /// A new connection counts as a request too.
  void connect(uid_t uid, Time now);
  void disconnect(uid_t uid);
  void request(uid_t uid, Time now) { users_[uid].rate.take(now); }
  void forget_idle_users(Time now);

 private:
  struct User {
    std::size_t connections = 0;
    RateLimit rate;
  };

  std::size_t total_;
  std::size_t connections_ = 0;
  std::map<uid_t, User> users_;
};

}  // namespace iogate::service

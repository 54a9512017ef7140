#pragma once

#include <sys/types.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <map>

#include "common/util/bucket.hpp"

namespace iogate::service {

/// Allows a burst of requests, and then a steady rate.
class RateLimit {
 public:
  static constexpr int kPerSecond = 20;
  static constexpr int kBurst = 100;

  /// `scale` multiplies both limits.
  explicit RateLimit(int scale = 1) : scale_(scale) {}

  /// Counts one request. Throws Error, and counts nothing, if it is over the limit.
  void take(Time now);
  bool is_rested(Time now) const { return requests_.spent_at(now, scale_ * kPerSecond) == 0; }

 private:
  int scale_;
  Bucket requests_;
};

/// The limits of ordinary users. Each call that takes something throws Error past its limit.
class Quotas {
 public:
  static constexpr std::size_t kConnectionsPerUser = 256;

  /// `total` is the most connections for all these users together. `scale` multiplies the limits of
  /// each.
  explicit Quotas(std::size_t total, int scale = 1) : total_(total), scale_(scale) {}

  /// A new connection counts as a request too.
  void connect(uid_t uid, Time now);
  void disconnect(uid_t uid);
  void request(uid_t uid, Time now) { user(uid).rate.take(now); }
  void forget_idle_users(Time now);

 private:
  struct User {
    std::size_t connections = 0;
    RateLimit rate;
  };

  User& user(uid_t uid) {
    return users_.try_emplace(uid, User{0, RateLimit(scale_)}).first->second;
  }

  std::size_t total_;
  int scale_;
  std::size_t connections_ = 0;
  std::map<uid_t, User> users_;
};

/// Slow tasks, which are done one at a time. Users take turns, so one who asks much delays the
/// others by only one task each.
class UserTurns {
 public:
  static constexpr std::size_t kWaitingPerUser = 32;

  /// The task begins its work, and done() must be called when that has ended, but not from within
  /// the task. Throws Error if the user has too many waiting.
  void add(uid_t uid, std::function<void()> task);
  void done();

 private:
  std::map<uid_t, std::deque<std::function<void()>>> waiting_;
  bool is_busy_ = false;
  uid_t last_ = 0;
};

}  // namespace iogate::service

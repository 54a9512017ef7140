#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "common/util/time.hpp"

namespace iogate::service {

/// The highest value that a figure has had lately: for at least a window, and at most two.
class RecentPeak {
 public:
  /// Call at every change, and with the same value to move on in time.
  void set(int value, Time now, Seconds window);
  int value() const { return value_; }
  int peak() const { return std::max(current_, earlier_); }

 private:
  int value_ = 0;
  int current_ = 0;
  int earlier_ = 0;
  Time began_ = Time::min();
};

/// What each job's transfers hold and wait for, and have lately.
class TransferLog {
 public:
  struct Key {
    std::uint32_t job = 0;
    /// Whoever asked. Nothing proves that it is the job's owner.
    uid_t uid = 0;
    std::string storage;

    bool operator<(const Key& other) const {
      return std::tie(job, uid, storage) < std::tie(other.job, other.uid, other.storage);
    }
  };
  struct Entry {
    /// A node's figures are late, so the peak is what covers its streams.
    RecentPeak held;
    int awaited = 0;
    /// Of both, up to the latest call.
    double slot_seconds = 0;
    Time counted_until{};
    Time used_at{};

    bool is_active() const { return held.value() + awaited > 0; }
  };

  /// Beyond this many, a job is forgotten as soon as its transfers have ended.
  static constexpr std::size_t kMaxEntries = 100'000;

  void set_interval(Seconds interval) { interval_ = interval; }
  void change(const Key& key, int held, int awaited, Time now);
  /// Brings every entry up to date, and drops those that are long unused.
  void advance(Time now);
  void forget(std::uint32_t job);

  const std::map<Key, Entry>& entries() const { return entries_; }
  /// The slots that cover a job's streams on the SE. An empty name stands for every SE.
  int covered(std::uint32_t job, uid_t uid, const std::string& storage) const;

 private:
  void advance(Entry& entry, Time now) const;

  Seconds interval_{5};
  std::map<Key, Entry> entries_;
};

/// A report covers one interval, and is read up to another later.
inline constexpr int kIntervalsCovered = 2;

}  // namespace iogate::service

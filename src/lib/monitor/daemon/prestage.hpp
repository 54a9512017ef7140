#pragma once

#include <atomic>
#include <future>
#include <list>
#include <memory>
#include <unordered_map>

#include "common/config/config.hpp"
#include "common/state/private_status.hpp"
#include "common/util/detached_threads.hpp"
#include "common/util/log.hpp"
#include "monitor/publish/metrics.hpp"

namespace iogate {

/// Remembers keys until they have not been met for `lifetime`, and at most `capacity` of them.
class RecentKeys {
 public:
  RecentKeys(std::size_t capacity, Seconds lifetime) : capacity_(capacity), lifetime_(lifetime) {}

  /// Whether the key is known. If so, its lifetime starts again.
  bool renew(std::uint64_t key, Time now);
  /// The key must not be known.
  void add(std::uint64_t key, Time now);

 private:
  using Ages = std::list<std::pair<std::uint64_t, Time>>;

  std::size_t capacity_;
  Seconds lifetime_;
  Ages oldest_first_;
  std::unordered_map<std::uint64_t, Ages::iterator> places_;
};

/// Runs each SE's PrestageCommand once for each file that held jobs will want.
class Prestager {
 public:
  explicit Prestager(DetachedThreads threads);
  Prestager(const Prestager&) = delete;
  Prestager& operator=(const Prestager&) = delete;
  /// Ends the commands that still run.
  ~Prestager() { *cancelled_ = true; }

  /// Collects the commands that ended, and starts as many more as each SE allows.
  void update(const Config& config, const std::vector<PrivateStatus::File>& wanted, Time now,
              Log& log);
  /// By SE.
  const std::map<std::string, PrestageCount>& counts() const { return counts_; }

 private:
  struct Run {
    PrivateStatus::File file;
    /// Empty on success.
    std::future<std::string> problem;
  };

  void collect(Time now, Log& log);
  std::future<std::string> start(std::vector<std::string> command, const std::string& name) const;

  DetachedThreads threads_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
  RecentKeys staged_;
  std::map<std::string, std::list<Run>> running_;
  std::map<std::string, PrestageCount> counts_;
};

}  // namespace iogate

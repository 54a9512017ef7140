#pragma once

// A node's side of the job service.

#include <csignal>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/service/connection.hpp"

namespace iogate::service {

/// Blocks the calling thread's signals while it lives. New threads inherit the mask, and
/// slurmstepd's signals are for its own threads.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  sigset_t before_{};
};

/// Carries one step's reports to the job service, and the service's settings back.
///
/// All that can block runs on detached threads, one for each address, which have every signal
/// blocked and connect again whenever they must. So no call waits, except two for as long as they
/// are told. Any thread may call. The library that holds this must never be unloaded.
class Reporter {
 public:
  /// Called on those threads, for the orders of the service whose settings count. When that one is
  /// lost, its orders are taken back. They must not wait, nor call the Reporter.
  struct Orders {
    std::function<void(const Braking&)> braking;
    std::function<void(const Pause&)> pause;
    std::function<void(const Notice&)> notice;
  };

  /// Every address gets every report, so that a backup controller's monitor is ready to take over.
  /// The threads use the name service, whose locks a fork() would copy, and sign as the process's
  /// effective user. So make it after the tasks are forked. Throws Error if no thread can start.
  Reporter(const std::vector<Address>& addresses, const Trust& trust, Orders orders = {});
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  /// Drops what is unsent, and does not wait for the threads.
  ~Reporter();

  /// Null until a service has answered. Settings outlast the connection, and the pointer changes
  /// only when they do. Of several services, the first in the list that is connected counts.
  std::shared_ptr<const NodeSettings> settings() const;
  void await_settings(Seconds limit) const;

  /// Call it once every NodeSettings::interval, also for an idle step, and once with `last` set.
  void report(const StepUsage& usage);

  /// Waits until one service has confirmed the last report and each other has been tried, but no
  /// longer than `limit`. Returns whether any has confirmed it.
  bool flush(Seconds limit);

  /// Why no service is connected, for a log. Empty while one is, and before the first failure.
  std::string problem() const;

 private:
  struct Shared;
  class Link;

  std::shared_ptr<Shared> shared_;
};

}  // namespace iogate::service

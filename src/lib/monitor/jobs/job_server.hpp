#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "common/service/messages.hpp"
#include "common/service/slurm_access.hpp"
#include "monitor/jobs/report_inbox.hpp"
#include "monitor/steer/steering.hpp"

namespace iogate::service {

/// The job service. It runs on threads of its own, so a monitor that is stuck on a source or on
/// StateDir still answers, and no client can delay a reading.
class JobServer {
 public:
  struct Settings {
    NodeSettings nodes;
    SlurmAccess access;
    std::shared_ptr<const Config> config;
    UnixNames names;
    /// If set, it gets every report too.
    std::shared_ptr<ReportInbox> inbox{};
  };
  /// All as of one moment.
  struct Summary {
    std::vector<JobUsage> jobs;
    LiveJobs live;
    std::vector<StorageStreams::Figures> storage;
  };
  struct Health {
    bool listening = false;
    std::size_t reporters = 0;
    std::uint64_t refusals = 0;
    /// Those of them in which the client did not trust the service.
    std::uint64_t distrusts = 0;
  };

  /// It listens as soon as it can, and logs why it cannot.
  JobServer(std::vector<Address> addresses, Settings settings);
  JobServer(const JobServer&) = delete;
  JobServer& operator=(const JobServer&) = delete;
  ~JobServer();

  /// Connections stay open, and nodes get the new settings.
  void configure(Settings settings);
  /// The readings and the admin's orders, from which the limits on streams follow.
  void update(std::shared_ptr<const Inputs> inputs);
  /// These four are as in Steering. Any thread may call them.
  void set_mode(Mode mode);
  void expect_gate();
  std::vector<Delay> delays() const;
  void allow(std::vector<Allowance> allowances);

  std::vector<StorageStreams::Figures> figures() const;
  Summary summary() const;
  Health health() const;

 private:
  class Client;
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace iogate::service

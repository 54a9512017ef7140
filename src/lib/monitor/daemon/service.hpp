#pragma once

#include <memory>
#include <vector>

#include "common/util/file.hpp"
#include "monitor/daemon/gate_report.hpp"
#include "monitor/daemon/incident_command.hpp"
#include "monitor/daemon/job_watch.hpp"
#include "monitor/daemon/prestage.hpp"
#include "monitor/daemon/resource_monitor.hpp"
#include "monitor/daemon/state_dir.hpp"
#include "monitor/publish/web_server.hpp"

namespace iogate {

/// A job cannot be braked, or be given time, sooner than the gate hears of it.
inline constexpr Seconds kExchangeInterval{0.1};

/// All that the monitor process does with one configuration, and then with the next.
class Service {
 public:
  /// Throws Error if the state folder cannot be had.
  Service(Config config, const DetachedThreads& threads);

  /// Throws Error, and changes nothing, if a new state folder cannot be had.
  void reconfigure(Config config);
  /// Publishes what is new and does what is due. Returns when it must next be called.
  Time step(Time now);
  /// Far cheaper than step(), and to be called every kExchangeInterval. Returns whether the nodes
  /// or the admin have news that should not wait for the next poll.
  bool exchange(Time now);
  /// Saves what the controllers have learned.
  void save(Time now);

 private:
  std::map<std::string, Json> controller_states() const;
  void install(Config config, const std::map<std::string, Json>& controller_states);
  SnapshotEntry update(ResourceMonitor& monitor, const Reading& polled, const Override& orders,
                       Time now);
  void take_news(Time now);
  void read_overrides();
  void publish(Time now);
  void read_wanted_files();
  void record(Time now);
  void export_metrics(Time now);

  DetachedThreads threads_;
  Log log_;
  std::shared_ptr<const Config> config_;
  std::unique_ptr<StateDir> state_dir_;
  slowdown::NodesView nodes_;
  bool has_news_ = false;
  Time next_news_;
  std::vector<ResourceMonitor> monitors_;
  Snapshot snapshot_;
  bool published_ = false;
  GateReport gate_;
  Overrides overrides_;
  std::optional<FileStamp> overrides_stamp_;
  std::vector<PrivateStatus::File> wanted_files_;
  Prestager prestager_;
  JobWatch jobs_;
  IncidentCommand incidents_{threads_};
  std::unique_ptr<WebServer> web_;
  Time next_round_;
  Time next_record_;
  Time next_save_;
};

}  // namespace iogate

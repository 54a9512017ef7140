#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "common/config/control_config.hpp"
#include "common/config/record.hpp"

namespace iogate {

enum class SourceKind { kJson, kCommand, kPrometheus, kMetrics, kXrootd, kDcache, kCgroup };
/// How the loads of several servers, series or pools become one.
struct Combine {
  /// Empty for the mean and the sum.
  std::optional<double> quantile = 1;
  bool adds = false;

  static Combine mean() { return {std::nullopt}; }
  static Combine sum() { return {std::nullopt, true}; }
  bool operator==(const Combine&) const = default;
};
enum class CgroupLoad { kIo, kCpu };

/// The figures at which the load is 1.0. Of those that are set, the one reached first counts.
struct Optimum {
  std::optional<double> load;
  /// Bytes per second.
  std::optional<double> throughput;
  std::optional<double> streams;

  bool operator==(const Optimum&) const = default;
};

struct HttpConfig {
  std::optional<std::string> token_file;
  std::optional<std::string> ca_file;
  std::optional<std::string> ca_dir;
  std::optional<std::string> cert_file;
  std::optional<std::string> key_file;

  bool operator==(const HttpConfig&) const = default;
};

/// Where each figure is in a reply: a JSON Pointer, a PromQL query or a series selector.
struct Selectors {
  std::optional<std::string> load;
  std::optional<std::string> throughput;
  std::optional<std::string> streams;
  /// A counter of bytes, whose rate is the throughput.
  std::optional<std::string> bytes;
  /// When the figures were taken; for Prometheus, how long ago.
  std::optional<std::string> time;

  bool any_figure() const { return load || throughput || streams || bytes; }
  bool operator==(const Selectors&) const = default;
};

/// One thing that the monitor polls.
struct SourceConfig {
  /// The ServerName. Empty if the resource's own line describes the source.
  std::string name;
  SourceKind kind = SourceKind::kJson;
  std::string url;
  std::vector<std::string> command;
  std::string cgroup;
  CgroupLoad cgroup_load = CgroupLoad::kIo;
  /// dCache's mover queues that count. Empty counts all.
  std::vector<std::string> queues;
  Selectors select;
  /// Bytes in one unit of the reply's throughput.
  double throughput_unit = 1;
  Combine combine;
  /// This server's own optimum. Only `load` is inherited from the resource's line.
  Optimum optimum;
  /// Whether an optimum or a controller depends on the throughput.
  bool needs_throughput = false;
  HttpConfig http;
  std::optional<Seconds> timeout;
  /// 0 accepts figures of any age.
  std::optional<Seconds> max_age;
  Seconds rate_window{0};
  /// How often the source collects its figures, if it is known to be slow.
  Seconds renewed_every{0};

  /// By default one collection may be missed.
  Seconds max_age_or(Seconds usual) const {
    return max_age.value_or(std::max(usual, 2.5 * renewed_every));
  }
  bool operator==(const SourceConfig&) const = default;
};

/// What becomes of the slowdown that the nodes feel on a resource.
enum class NodesRole {
  kNone,
  /// The line has fixed Slots and names no Monitor, so it holds no job.
  kShown,
  /// It stands in for a site's monitor that fails.
  kGuard,
  kMonitor,
};

/// How the monitor process reads one resource's load.
struct MonitorConfig {
  std::vector<SourceConfig> sources{};
  /// The optimum of all servers together.
  Optimum optimum{};
  Combine combine{};
  /// How many servers must answer. All, if empty.
  std::optional<int> min_servers{};
  NodesRole nodes = NodesRole::kNone;

  /// The figures are what the nodes feel, and there is no source.
  bool is_nodes() const { return nodes == NodesRole::kShown || nodes == NodesRole::kMonitor; }
  bool is_guarded_by_nodes() const { return nodes >= NodesRole::kGuard; }
  /// Whether there is a load to heed.
  bool monitored() const { return !sources.empty() || is_guarded_by_nodes(); }
  /// The time from one new reading to the next.
  Seconds reading_interval(Seconds poll_interval) const {
    for (const SourceConfig& source : sources)
      poll_interval = std::max(poll_interval, source.renewed_every);
    return poll_interval;
  }
};

/// `line` is the resource's own line; `servers` are the ServerName lines that name it.
MonitorConfig read_monitor_config(Record& line, const std::vector<Record*>& servers,
                                  ControllerKind controller);

struct ListenAddress {
  std::string host;
  int port = 0;

  bool operator==(const ListenAddress&) const = default;
};

/// Settings of the monitor process as a whole.
struct ServiceConfig {
  std::optional<ListenAddress> listen;
  std::optional<std::string> metrics_file;
  /// The poll interval, if empty.
  std::optional<Seconds> history_interval;
  /// Bytes. 0 records nothing.
  std::size_t history_size = std::size_t{128} << 20;
  /// The limits of the record of jobs, in bytes and in age. The default age depends on LearnMaxAge.
  double record_size = 4e9;
  std::optional<Seconds> record_age;
  /// The program and its arguments. Empty if nothing is to be told of incidents.
  std::vector<std::string> incident_command;
};

ServiceConfig read_service_config(Record& globals);

}  // namespace iogate

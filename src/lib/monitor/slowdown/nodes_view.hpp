#pragma once

// Monitor=nodes: gives each step's work to the gauges of its SE, and each resource its reading. It
// has no file, thread or clock, so the simulator uses it too.

#include <map>
#include <string>
#include <vector>

#include "common/config/config.hpp"
#include "monitor/record/open_runs.hpp"
#include "monitor/slowdown/stream_gauge.hpp"

namespace iogate::slowdown {

class NodesView {
 public:
  struct Storage {
    StreamGauge data;
    StreamGauge metadata;
  };

  /// It keeps what it knows of the SEs that stay.
  void configure(const Config& config);
  void add(const StepWork& work, Time now);
  /// Returns whether there is a new reading of open streams, or a report of a young step.
  bool advance(Time now);

  /// These two are for a resource whose figures come from the nodes.
  Felt reading(const Config& config, ResourceId id) const;
  const Storage& storage(const std::string& name) const { return storage_.at(name); }
  /// When any step last reported.
  Time heard() const { return heard_; }

  /// By SE.
  std::map<std::string, Json> save() const;
  /// Ignores what it cannot use.
  void restore(const std::string& name, const Json& saved);

 private:
  std::map<std::string, Storage> storage_;
  Seconds interval_{0};
  Time heard_ = Time::min();
  bool has_young_report_ = false;
};

}  // namespace iogate::slowdown

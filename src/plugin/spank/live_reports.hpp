#pragma once

#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "common/service/client.hpp"

namespace iogate::node {

/// When a step reports to the job service. No call waits for the service, except finish().
class LiveReports {
 public:
  /// `step` names the step; its figures are filled in for each report.
  LiveReports(const std::vector<Address>& service, const service::Trust& trust,
              service::StepUsage step, service::Reporter::Orders orders);

  /// Null until the service has answered.
  std::shared_ptr<const service::NodeSettings> settings() const { return reporter_.settings(); }
  Seconds interval() const;
  Time due() const { return sent_ + interval() * spread_; }

  /// A report that is sent before it is due does not move the next.
  void send(Seconds wall, std::vector<service::Traffic> traffic, bool can_be_paused, bool last);
  /// Gives the last report a moment to arrive.
  void finish();

 private:
  service::Reporter reporter_;
  service::StepUsage usage_;
  /// The first report is due at once.
  Time sent_;
  std::minstd_rand random_;
  double spread_ = 1;
  bool complained_ = false;
};

}  // namespace iogate::node

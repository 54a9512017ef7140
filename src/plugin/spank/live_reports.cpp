#include "plugin/spank/live_reports.hpp"

#include <unistd.h>

#include <utility>

#include "plugin/spank/guarded.hpp"

namespace iogate::node {
namespace {

/// The service forgets a silent step by itself, so this is not worth keeping slurmstepd for long.
constexpr Seconds kLastReportWait{2};

}  // namespace

LiveReports::LiveReports(const std::vector<Address>& service, const service::Trust& trust,
                         service::StepUsage step, service::Reporter::Orders orders)
    : reporter_(service, trust, std::move(orders)), usage_(std::move(step)), random_(getpid()) {}

Seconds LiveReports::interval() const {
  const std::shared_ptr<const service::NodeSettings> known = settings();
  return known ? known->interval : service::NodeSettings().interval;
}

void LiveReports::send(Seconds wall, std::vector<service::Traffic> traffic, bool can_be_paused,
                       bool last) {
  usage_.wall = wall;
  usage_.traffic = std::move(traffic);
  usage_.last = last;
  usage_.can_be_paused = can_be_paused;
  reporter_.report(usage_);
  if (steady_now() < due()) return;
  sent_ = steady_now();
  // On a full node the only samples are those for reports, and they must not fall in step with a
  // job's own rhythm.
  spread_ = std::uniform_real_distribution(0.9, 1.1)(random_);
  // Once for each step, since every step on every node sees the same.
  if (const std::string problem = complained_ ? "" : reporter_.problem(); !problem.empty()) {
    log_problem("the job service gets no reports for now", problem.c_str());
    complained_ = true;
  }
}

void LiveReports::finish() { reporter_.flush(kLastReportWait); }

}  // namespace iogate::node

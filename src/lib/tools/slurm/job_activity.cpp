#include "tools/slurm/job_activity.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "common/service/job_query.hpp"

namespace iogate {
namespace {

/// The gate's figure is a moment old, and the monitor's only as old as the monitor.
void raise_paused(Seconds paused, Json& report) {
  report.set("paused_seconds",
             std::max(paused.count(), report["paused_seconds"].number().value_or(0)));
}

}  // namespace

void add_lost_time(const CostAnswer& answer, Json& report) {
  report.set("waited_seconds", answer.waited.count());
  report.set("paused_seconds", answer.paused.count());
  report.set("time_given_back_seconds", answer.given.count());
}

void add_activity(JobId job, const Config& config, Json& report) {
  if (config.job_service.addresses.empty()) return;
  if (report["state"].text() != "RUNNING" && report["state"].text() != "SUSPENDED") return;
  const std::vector<service::JobUsage> jobs =
      list_jobs(service::locate_service(std::nullopt, config)).jobs;
  const auto found = std::ranges::find(jobs, job, &service::JobUsage::job);
  if (found == jobs.end()) return;
  double streams = 0;
  int held = 0;
  int awaited = 0;
  for (const service::Rates& rates : found->rates) {
    if (!rates.storage.empty()) streams += rates.streams;
    held += rates.slots_held;
    awaited += rates.slots_awaited;
  }
  report.set("streams", streams);
  report.set("slots_held", held);
  report.set("slots_awaited", awaited);
  report.set("paused", found->paused.now);
  raise_paused(found->paused.total, report);
  report.set("would_pause_seconds", found->would_pause.total.count());
}

std::string activity_text(const Json& report) {
  std::string text;
  const auto add = [&](std::string_view key, std::string_view line) {
    const double value = report[key].number().value_or(0);
    if (value > 0) text += fmt::format(fmt::runtime(line), value, value == 1 ? "" : "s");
  };
  add("slots_held", "  holds {:g} transfer slot{}\n");
  add("slots_awaited", "  waits for {:g} transfer slot{}\n");
  if (report["paused"].is_true())
    text +=
        "  runs in turns, because its user has more than a fair share of an overloaded SE, "
        "or than an admin allows\n";
  add("waited_seconds", "  has waited for transfer slots for {:.0f} s in all\n");
  add("paused_seconds", "  the brake has paused it for {:.1f} s in all\n");
  add("time_given_back_seconds",
      "  its time limit has grown by {:.0f} s to give back the time that it lost\n");
  add("would_pause_seconds", "  in enforce mode the brake would have paused it for {:.1f} s\n");
  return text;
}

}  // namespace iogate

#include "monitor/publish/metrics.hpp"

#include <fmt/format.h>

#include "common/util/text.hpp"

namespace iogate {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : printable(value, value.size())) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

/// Keeps each metric's samples together, in whatever order they are added.
class MetricsPage {
 public:
  /// A name that ends in _total is a counter. A missing value adds nothing.
  void add(std::string_view name, std::string_view help, std::optional<double> value,
           const std::vector<std::string>& labels = {}) {
    if (!value) return;
    std::string& text = metrics_[name];
    if (text.empty()) {
      text = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    }
    text +=
        fmt::format("{}{} {}\n", name, labels.empty() ? "" : '{' + join(labels, ",") + '}', *value);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, lines] : metrics_) all += lines;
    return all;
  }

 private:
  std::map<std::string_view, std::string> metrics_;
};

void add_reading(MetricsPage& page, const SnapshotEntry& entry) {
  const std::vector<std::string> labels{label("resource", entry.name)};
  page.add("iogate_source_up", "Whether every source gave all its figures.", entry.problem.empty(),
           labels);
  page.add("iogate_load", "Load, where 1 is the optimum.", entry.room.load, labels);
  page.add("iogate_throughput_bytes_per_second", "Throughput of all clients.", entry.throughput,
           labels);
  page.add("iogate_streams", "Open streams of all clients.", entry.streams, labels);
  page.add("iogate_controller_slots", "The budget that the controller advises.", entry.room.budget,
           labels);
  if (!entry.slowdowns) return;
  for (const auto& [work, factor] : {std::pair("data", entry.slowdowns->data),
                                     std::pair("metadata", entry.slowdowns->metadata)}) {
    page.add("iogate_slowdown", "How many times as long as usual the streams take.", factor,
             {labels.front(), label("work", work)});
  }
}

void add_usage(MetricsPage& page, const Usage& usage, const std::vector<std::string>& labels) {
  page.add("iogate_slots", "The budget in force.", usage.slots, labels);
  page.add("iogate_slots_used", "Slots that running jobs take.", usage.slots_used, labels);
  page.add("iogate_jobs_running", "Running jobs.", usage.running, labels);
  page.add("iogate_jobs_held", "Jobs held, or in observe mode to be held.", usage.held, labels);
  page.add("iogate_jobs_started_total", "IO-bound jobs that started.", usage.started, labels);
  page.add("iogate_jobs_completed_total", "IO-bound jobs that completed.", usage.completed, labels);
  page.add("iogate_jobs_failed_total", "IO-bound jobs that ended with a storage failure code.",
           usage.failed, labels);
  page.add("iogate_jobs_would_hold_total", "Starts that enforce mode would have held.",
           usage.would_hold, labels);
}

void add_vo(MetricsPage& page, const VoStatus& vo, const std::vector<std::string>& labels) {
  page.add("iogate_vo_slots_used", "Slots that a VO's jobs take.", vo.slots_used, labels);
  page.add("iogate_vo_jobs_held", "A VO's held jobs.", vo.held, labels);
  page.add("iogate_vo_jobs_started_total", "A VO's IO-bound jobs that started.", vo.started,
           labels);
  page.add("iogate_vo_wait_seconds_total", "The summed wait of those jobs.", vo.waited.count(),
           labels);
}

void add_resource(MetricsPage& page, const ResourceStatus& resource) {
  const std::string name = label("resource", resource.name);
  for (const std::string_view state : {"unknown", "underused", "normal", "overloaded", "closed"}) {
    page.add("iogate_state", "1 for the state that the gate sees.", state == resource.shown_state(),
             {name, label("state", state)});
  }
  page.add("iogate_load_low", "The load under which it is underused.", resource.low, {name});
  page.add("iogate_load_high", "The load at which it is overloaded.", resource.high, {name});
  add_usage(page, resource.usage, {name});
  for (const auto& [cause, jobs] : resource.causes) {
    page.add("iogate_jobs_held_by_cause", "Held jobs by cause.", jobs,
             {name, label("cause", cause)});
  }
  for (const VoStatus& vo : resource.vos) add_vo(page, vo, {name, label("vo", vo.name)});
}

void add_gate(MetricsPage& page, const Status& gate) {
  for (const Mode mode : {Mode::kEnforce, Mode::kObserve, Mode::kOff}) {
    page.add("iogate_gate_mode", "1 for the mode that the gate is in.", mode == gate.mode,
             {label("mode", name_of(mode))});
  }
  page.add("iogate_gate_problem", "Whether the gate has a bad configuration or state folder.",
           !gate.problem.empty());
  page.add("iogate_gate_sweeps_total", "Passes over the job list.", gate.sweeps);
  page.add("iogate_gate_sweep_seconds_total", "Time that they held slurmctld's locks.",
           gate.sweep_time.count());
  for (const ResourceStatus& resource : gate.resources) add_resource(page, resource);
}

void add_steering(MetricsPage& page, const service::StorageStreams::Figures& figures,
                  const std::vector<std::string>& labels) {
  page.add("iogate_transfer_slots", "The limit on transfer slots.", figures.limit, labels);
  page.add("iogate_transfer_slots_held", "Slots that transfers hold.", figures.held, labels);
  page.add("iogate_transfer_slots_awaited", "Slots that transfers wait for.", figures.awaited,
           labels);
  page.add("iogate_transfers_total", "Transfers that began.", figures.transfers, labels);
  page.add("iogate_transfer_wait_seconds_total", "The summed wait for slots.",
           figures.waited_for.count(), labels);
  if (!figures.has_brake) return;
  page.add("iogate_brake_engaged", "Whether the brake is engaged.", figures.is_engaged, labels);
  page.add("iogate_brake_resting", "Whether it has let go of a load that it did not lower.",
           figures.is_resting, labels);
  page.add("iogate_brake_steps_paused", "Steps that are paused, or in observe mode would be.",
           figures.paused, labels);
  page.add("iogate_brake_paused_seconds_total", "The summed pauses of steps.",
           figures.paused_for.count(), labels);
  page.add("iogate_brake_would_pause_seconds_total",
           "The pauses that enforce mode would have made.", figures.would_pause_for.count(),
           labels);
}

void add_jobs(MetricsPage& page, const JobMetrics& jobs) {
  page.add("iogate_job_service_up", "Whether the job service is listening.", jobs.listening);
  page.add("iogate_job_service_steps", "Steps that are connected to it.", jobs.steps);
  page.add("iogate_job_service_refusals_total", "Connections that it refused.", jobs.refusals);
  for (const auto& [storage, sum] : jobs.storage) {
    const std::string name = label("resource", storage);
    add_steering(page, sum.steered, {name});
    page.add("iogate_measured_jobs", "Running jobs that keep a stream busy.", sum.jobs, {name});
    page.add("iogate_measured_streams", "Streams that running jobs keep busy or waiting.",
             sum.streams, {name});
    for (const auto& [direction, rate] : {std::pair("read", sum.read_bytes_per_second),
                                          std::pair("write", sum.write_bytes_per_second)}) {
      page.add("iogate_measured_bytes_per_second", "Throughput of running jobs.", rate,
               {name, label("direction", direction)});
    }
    for (const auto& [user, streams] : sum.heavy_users) {
      page.add("iogate_user_streams", "The streams of the heaviest users.", streams,
               {name, label("user", user)});
    }
  }
}

}  // namespace

std::string render_metrics(const MetricsInput& input) {
  MetricsPage page;
  page.add("iogate_build_info", "The monitor's version.", 1, {label("version", PACKAGE_VERSION)});
  page.add("iogate_monitor_timestamp_seconds", "When the monitor made this page.",
           unix_seconds(wall_now()));
  page.add("iogate_snapshot_written", "Whether the latest readings reached the state folder.",
           input.published);
  page.add("iogate_gate_up", "Whether the gate is reporting.", input.gate.has_value());
  for (const SnapshotEntry& entry : input.snapshot) add_reading(page, entry);
  if (input.gate) add_gate(page, *input.gate);
  if (input.jobs) add_jobs(page, *input.jobs);
  for (const ResourceConfig& resource : input.config.resources) {
    if (resource.prestage_command.empty()) continue;
    const auto found = input.prestaged.find(resource.name);
    const PrestageCount count = found != input.prestaged.end() ? found->second : PrestageCount{};
    const std::vector<std::string> labels{label("resource", resource.name)};
    page.add("iogate_prestage_succeeded_total", "Files prestaged.", count.succeeded, labels);
    page.add("iogate_prestage_failed_total", "Files that could not be.", count.failed, labels);
  }
  return page.text();
}

}  // namespace iogate

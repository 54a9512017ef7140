#include "gate/queue/status_report.hpp"

#include <fmt/format.h>

#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMaxNote = 300;
/// So many jobs show what a site's jobs are like.
constexpr std::uint64_t kTellingStarts = 5;

/// Why the budget is what it is.
std::string note_on(const QueueState& state, ResourceId id, const Moment& at) {
  std::vector<std::string> orders;
  for (const Overrides::Entry& entry : state.inputs.overrides().entries) {
    if (!entry.is_over(at.wall) && state.config.find_resource(entry.resource) == id)
      orders.push_back(describe(entry, at.wall, false));
  }
  if (!orders.empty()) return join(orders, "; ");
  const Inputs::Reading* reading = state.inputs.reading(id);
  if (!state.gate.resource(id).limits(at.now).fallback) {
    if (state.config.resources[id].monitor.nodes == NodesRole::kShown)
      return "Slots fixes the budget";
    if (reading == nullptr) return "no monitor: the budget is fixed";
    if (reading->entry.problem.empty())
      return printable(reading->entry.room.budget_reason, kMaxNote);
    const Room& room = reading->entry.room;
    const bool is_guarded = room.is_felt && !state.config.resources[id].monitor.is_nodes();
    return printable(reading->entry.problem, kMaxNote) + "; " +
           (is_guarded ? printable(room.budget_reason, kMaxNote) : "the last good reading stands");
  }
  std::string cause = "no reading; is iogate monitor running?";
  if (reading != nullptr && !reading->entry.problem.empty()) {
    cause = printable(reading->entry.problem, kMaxNote);
  } else if (reading != nullptr && at.now - reading->taken_at >= state.config.stale_after) {
    cause = fmt::format("the last reading is stale, {:.0f} s old; is iogate monitor running?",
                        (at.now - reading->taken_at).count());
  } else if (reading != nullptr) {
    cause = "the controller has no estimate yet";
  }
  return "fallback budget: " + cause;
}

std::vector<VoStatus> vos_on(const QueueState& state, ResourceId id) {
  const std::vector<int>& held_by_vo = state.gate.plan().held[id].by_vo;
  std::vector<VoStatus> vos;
  for (VoId vo = 0; vo < state.config.vos.size(); ++vo) {
    const Gate::VoCounters& counters = state.gate.counters(id, vo);
    const double used = state.gate.account(id).used_by_vo[vo];
    const int held = held_by_vo.empty() ? 0 : held_by_vo[vo];
    if (held == 0 && counters.started == 0 && used == 0) continue;
    vos.push_back({state.config.vos[vo].name, used, held, counters.started, counters.waited});
  }
  return vos;
}

ResourceStatus status_of(const QueueState& state, ResourceId id, const Moment& at) {
  const Resource& resource = state.gate.resource(id);
  ResourceStatus status;
  status.name = state.config.resources[id].name;
  status.is_storage = state.config.resources[id].is_storage();
  status.state = resource.limits(at.now).state;
  status.is_closed = resource.limits(at.now).orders.is_closed;
  status.load = resource.limits(at.now).load;
  status.low = resource.low();
  status.high = resource.high();
  status.usage = state.usage(id, at.now);
  const Inputs::Reading* reading = state.inputs.reading(id);
  if (reading != nullptr && at.now - reading->taken_at < state.config.stale_after) {
    status.throughput = reading->entry.throughput;
    status.streams = reading->entry.streams;
    status.slowdowns = reading->entry.slowdowns;
    status.paused_steps = reading->entry.paused_steps;
    if (state.config.resources[id].monitor.nodes == NodesRole::kShown) {
      status.state = reading->entry.room.state;
      status.load = reading->entry.room.load;
    }
  }
  status.note = note_on(state, id, at);
  for (const auto& [cause, count] : state.gate.plan().held[id].by_cause) {
    status.causes.emplace_back(cause->name, count);
  }
  return status;
}

/// Says what keeps the SEs from being protected.
void add_coverage(const QueueState& state, const Moment& at, bool may_name, Status& status) {
  if (state.config.job_service.addresses.empty()) {
    std::uint64_t starts = 0;
    for (const auto& [name, counters] : state.accounts) starts += counters.started;
    if (starts >= kTellingStarts && !state.has_charged && state.mode != Mode::kOff)
      status.warnings.emplace_back(
          "nothing is protected: no job has had a tag or a rule, and none is measured without "
          "JobService; iogate setup adds that");
    return;
  }
  const auto& measurements = state.inputs.measurements();
  if (!measurements || measurements->taken_at + state.config.stale_after < at.now) {
    status.warnings.emplace_back(
        "no job is measured, because the job service is silent; is iogate monitor running?");
    return;
  }
  Coverage& nodes = status.nodes.emplace(measurements->live.coverage);
  // A mount's path may be a user's own, and so name that user.
  for (std::string& mount : nodes.unnamed_mounts) {
    if (const std::size_t slash = mount.find('/', 1); !may_name && slash != std::string::npos)
      mount.replace(slash, std::string::npos, "/...");
  }
  std::ranges::move(warnings_of(nodes), std::back_inserter(status.warnings));
}

}  // namespace

Status report_status(const QueueState& state, bool shows_vos) {
  const Moment at = state.moment();
  Status status;
  status.time = at.wall;
  status.mode = state.mode;
  for (ResourceId id = 0; id < state.config.resources.size(); ++id) {
    ResourceStatus& resource = status.resources.emplace_back(status_of(state, id, at));
    if (shows_vos) resource.vos = vos_on(state, id);
  }
  status.cpus = state.host.cluster_cpus();
  status.busy_cpus = state.busy_cpus;
  status.warnings = stray_overrides(state.inputs.overrides(), state.config, at.wall);
  add_coverage(state, at, shows_vos, status);
  for (const auto& [name, counters] : state.accounts) {
    if (shows_vos) status.accounts.push_back({name, counters.started, counters.waited});
  }
  return status;
}

void log_status(const Status& status, Log& log, Time now) {
  // No resource's name has a space.
  log.state("the mode", name_of(status.mode), fmt::format("mode {}", name_of(status.mode)), now);
  if (status.mode == Mode::kOff) return;
  if (const std::string all = join(status.warnings, "; "); !all.empty())
    log.state("the warnings", all, "warning: " + all, now);
  for (const ResourceStatus& resource : status.resources) {
    const Usage& usage = resource.usage;
    // A note's first word tells a fallback or an override; the rest changes all the time.
    const std::string gist = fmt::format("{} {} {}", resource.shown_state(), usage.held > 0,
                                         resource.note.substr(0, resource.note.find(' ')));
    const std::string line = fmt::format(
        "{} is {}:{} slots {:.5g} of {:.5g}, {} running, {} {}{}", resource.name,
        resource.shown_state(), resource.load ? fmt::format(" load {:.2f},", *resource.load) : "",
        usage.slots_used, usage.slots, usage.running, usage.held,
        status.mode == Mode::kObserve ? "would be held" : "held",
        resource.note.empty() ? "" : "; " + resource.note);
    log.state(resource.name, gist, line, now);
  }
}

}  // namespace iogate

#include "monitor/daemon/resource_monitor.hpp"

#include <cmath>

#include "common/state/limits.hpp"
#include "common/state/status.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

/// A round of readings may come this part of a poll interval after the one before, if that was
/// late.
constexpr double kLeastReadingGap = 0.5;
/// Without readings the controller steps once an interval, which the clock may cut a little short.
constexpr double kLeastClockGap = 0.95;
/// A budget moves a little with most readings, and the log has a line once it has moved by this
/// part.
constexpr double kLoggedChange = 0.1;

/// The log names a state by the threshold that the load has passed.
std::string log_word(LoadState state) {
  if (state == LoadState::kOverloaded) return "high";
  return state == LoadState::kUnderused ? "low" : std::string(name_of(state));
}

std::string describe(const Figures& figures) {
  std::vector<std::string> parts;
  if (figures.load) parts.push_back(fmt::format("load {:.2f}", *figures.load));
  if (figures.throughput) parts.push_back(fmt::format("{:.1f} MB/s", *figures.throughput / 1e6));
  if (figures.streams) parts.push_back(fmt::format("{:.0f} streams", *figures.streams));
  if (!figures.problem.empty()) parts.push_back(figures.problem);
  return join(parts, ", ");
}

std::string describe(const std::optional<double>& budget) {
  return budget ? fmt::format("{:.1f}", *budget) : "fallback";
}

/// What one kind of controller saved means nothing to another.
std::string controller_key(const ResourceConfig& resource) {
  return resource.name + (resource.control.kind == ControllerKind::kAuto ? "/auto" : "/score");
}

std::string guard_key(const ResourceConfig& resource) { return resource.name + "/guard"; }

}  // namespace

ResourceMonitor::ResourceMonitor(std::shared_ptr<const Config> config, ResourceId resource,
                                 const slowdown::NodesView& nodes, const DetachedThreads& threads,
                                 const ResourceMonitor* previous)
    : config_(std::move(config)),
      resource_(resource),
      nodes_(&nodes),
      controller_(make_controller(*config_, resource)) {
  if (this->resource().monitor.nodes == NodesRole::kGuard) guard_.emplace(*config_, resource);
  if (previous != nullptr) room_ = previous->room_;
  if (previous != nullptr && controller_) {
    advice_ = previous->advice_;
    logged_budget_ = previous->logged_budget_;
    fed_ = previous->fed_;
  }
  if (!needs_sources(this->resource())) return;
  if (previous != nullptr) last_good_ = previous->last_good_;
  last_good_.expect_other_figures();
  const SourceSet* running =
      previous != nullptr && previous->sources_ ? &*previous->sources_ : nullptr;
  sources_.emplace(*config_, this->resource(), threads, running);
}

void ResourceMonitor::inherit(const SnapshotEntry& entry, Time now) {
  const Seconds age = wall_now() - entry.time;
  // The gate does not trust an entry from so far in the future either.
  if (std::chrono::abs(age) >= config_->stale_after || !sources_ || entry.room.is_felt) return;
  const Time taken = now - std::max(age, Seconds(0));
  last_good_.complete({{entry.room.load, entry.throughput, entry.streams, ""}, taken}, rules(),
                      now);
  last_good_.expect_other_figures();
  room_ = entry.room;
  if (controller_) advice_ = {room_.budget, room_.budget_reason};
  if (!is_auto()) return;
  advice_.occupancy = room_.occupancy;
  advice_.file_pace = room_.file_pace;
}

void ResourceMonitor::save(std::map<std::string, Json>& states) const {
  if (controller_) states[controller_key(resource())] = controller_->save();
  if (guard_) states[guard_key(resource())] = guard_->save(steady_now());
}

void ResourceMonitor::restore(const std::map<std::string, Json>& states) {
  if (const auto state = states.find(controller_key(resource()));
      controller_ && state != states.end())
    controller_->restore(state->second);
  if (const auto state = states.find(guard_key(resource())); guard_ && state != states.end())
    guard_->restore(state->second, steady_now());
}

std::optional<Reading> ResourceMonitor::read(Time now) const {
  if (resource().monitor.is_nodes()) return read_nodes(now);
  return sources_ ? sources_->read(now) : Reading{{}, now};
}

Reading ResourceMonitor::read_nodes(Time now) const {
  if (now > std::max(idle_at_, nodes_->heard()) + config_->stale_after)
    return {{{}, {}, {}, "jobs run, but no node reports; is spank_iogate.so in plugstack.conf?"},
            now};
  const slowdown::Felt felt = nodes_->reading(*config_, resource_);
  return {{felt.load(), felt.bytes_per_second, felt.streams, ""}, felt.taken};
}

SnapshotEntry ResourceMonitor::update(const Reading& polled, const std::optional<Usage>& usage,
                                      RoomEvidence known, Time now, Log& log) {
  const LastGood::Result current = last_good_.complete(polled, rules(), now);
  const Figures& figures = current.reading.figures;
  if (!usage || usage->running == 0) idle_at_ = now;
  stale_at_ = current.reading.taken + config_->stale_after;
  // The controller's word must not hide a new load that it is not given.
  if (current.repeats && polled.figures.load) advice_.occupancy.reset();
  if (controller_) step_controller(current, usage, now, log);
  known.load = figures.load;
  known.advice = advice_;
  const MonitorConfig& monitor = resource().monitor;
  known.is_felt = monitor.is_nodes();
  known.streams = figures.streams;
  known.own_streams = std::max(usage.value_or(Usage{}).streams(),
                               guard_ ? nodes_->reading(*config_, resource_).streams : 0);
  room_ = next_room(*config_, resource_, room_, known);
  if (sources_ || monitor.is_nodes()) log_state(current, now, log);
  // The calendar time is worked out anew each time, so a clock that jumped is soon caught up with.
  SnapshotEntry entry{.name = resource().name,
                      .time = wall_now() - (now - current.reading.taken),
                      .room = room_,
                      .throughput = figures.throughput,
                      .streams = figures.streams,
                      .problem = figures.problem};
  if (guard_) ask_guard(entry, std::move(known), usage, now);
  if (resource().is_storage() && (guard_ || (monitor.is_nodes() && figures.load))) {
    const slowdown::NodesView::Storage& gauges = nodes_->storage(resource().name);
    entry.slowdowns = {gauges.data.reading().slowdown, gauges.metadata.reading().slowdown};
  }
  return entry;
}

void ResourceMonitor::ask_guard(SnapshotEntry& entry, RoomEvidence known,
                                const std::optional<Usage>& usage, Time now) {
  std::optional<slowdown::Felt> felt;
  if (now <= nodes_->heard() + config_->stale_after) felt = nodes_->reading(*config_, resource_);
  entry.room = guard_->oversee(std::move(entry.room), std::move(known), felt, usage, now);
  if (std::exchange(is_guarded_, entry.room.is_felt) != entry.room.is_felt) {
    log_line(fmt::format("{}: {}", resource().name,
                         is_guarded_ ? entry.room.budget_reason : "the nodes no longer stand in"));
  }
  if (!felt || !is_guarded_) return;
  entry.time = wall_now() - (now - felt->taken);
  stale_at_ = felt->taken + config_->stale_after;
}

bool ResourceMonitor::is_unknown(const Figures& figures) const {
  return !figures.problem.empty() && !figures.load && !(is_auto() && figures.throughput);
}

/// The controller is given each reading once, and none that repeats a figure. In between it is
/// given the gate's counts alone, which are all that Controller=score needs.
void ResourceMonitor::step_controller(const LastGood::Result& current,
                                      const std::optional<Usage>& usage, Time now, Log& log) {
  const Figures& figures = current.reading.figures;
  const Time taken = current.reading.taken;
  const Seconds interval = config_->poll_interval;
  const bool is_new = !current.repeats && !figures.empty() && (!fed_ || taken > fed_->taken);
  std::optional<Advice> advice;
  const bool is_nodes = resource().monitor.is_nodes();
  if (is_new && (!fed_ || is_nodes || now - fed_->given >= kLeastReadingGap * interval)) {
    fed_ = Fed{taken, now};
    Observation observation{figures.load, figures.throughput, figures.streams, usage};
    if (is_nodes) observation.felt = nodes_->reading(*config_, resource_);
    advice = ask_controller(observation, now, log);
  } else if (!asked_ || now - *asked_ >= kLeastClockGap * interval) {
    advice = ask_controller({{}, {}, {}, usage}, now, log);
    if (!advice->budget) advice.reset();
  }
  if (is_unknown(figures)) advice = Advice{std::nullopt, "the load is unknown"};
  if (advice) adopt(std::move(*advice), figures);
}

Advice ResourceMonitor::ask_controller(const Observation& observation, Time now, Log& log) {
  asked_ = now;
  Advice advice;
  log.attempt(
      resource().name + " controller", [&] { advice = controller_->update(observation, now); },
      now);
  return advice;
}

void ResourceMonitor::adopt(Advice advice, const Figures& figures) {
  const double before = logged_budget_.value_or(0);
  if (advice.budget.has_value() != logged_budget_.has_value() ||
      std::abs(advice.budget.value_or(0) - before) > kLoggedChange * before) {
    log_line(fmt::format("{}: budget {} -> {}: {}", resource().name, describe(logged_budget_),
                         describe(advice.budget), advice.reason));
    logged_budget_ = advice.budget;
  }
  if (advice.file_pace.value_or(1) < advice_.file_pace.value_or(1) / 2) {
    log_line(fmt::format("{}: same-file starts slowed: readers pile up at {}", resource().name,
                         describe({{}, figures.throughput, figures.streams, ""})));
  }
  advice_ = std::move(advice);
}

void ResourceMonitor::log_state(const LastGood::Result& current, Time now, Log& log) {
  const Figures& figures = current.reading.figures;
  const LoadState state = figures.load ? room_.state : LoadState::kUnknown;
  const std::string level = figures.load || is_unknown(figures) ? log_word(state) : "measured";
  std::string remark = current.repeats ? "; the last good reading stands" : "";
  if (!figures.warning.empty()) remark += "; warning: " + figures.warning;
  log.state(resource().name + " reading", level + figures.problem + remark,
            fmt::format("{}: {}: {}{}", resource().name, level, describe(figures), remark), now);
}

}  // namespace iogate

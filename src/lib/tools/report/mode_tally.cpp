#include "tools/report/mode_tally.hpp"

#include <algorithm>

namespace iogate::report {

void ModeTally::add(const Status& status, const ResourceStatus& resource, bool gate_reports,
                    Seconds span) {
  recorded_ += span;
  overloaded_.add(is_overloaded(resource) ? 1 : 0, span.count());
  if (const std::optional<double> rate = plausible(resource.throughput))
    throughput_.add(*rate, span.count());
  if (!gate_reports) return;
  if (status.cpus > 0)
    cpu_use_.add(static_cast<double>(status.busy_cpus) / static_cast<double>(status.cpus),
                 span.count());
  most_held_ = std::max(most_held_, resource.usage.held);
  for (const auto& [cause, count] : resource.causes) causes_[cause] += count * span.count();
}

void ModeTally::add_starts(const std::string& account, double jobs, Seconds waited) {
  if (jobs == 0) return;
  wait_.add(waited.count() / jobs, jobs);
  accounts_[account].add(waited.count() / jobs, jobs);
}

Part ModeTally::finish(Mode mode) const {
  const auto if_observing = [mode](bool wanted, double value) {
    return (mode == Mode::kObserve) == wanted ? std::optional(value) : std::nullopt;
  };
  const auto if_any = [](double time) { return time > 0 ? std::optional(time) : std::nullopt; };
  Part part{
      mode,
      {{"recorded", "Time recorded", recorded_.count(), Unit::kSeconds},
       {"overloaded", "Time overloaded", overloaded_.sum, Unit::kSeconds},
       {"overloaded_part", "Part of the time overloaded", overloaded_.get(), Unit::kPart},
       {"throughput", "Mean throughput", throughput_.get(), Unit::kRate},
       {"cpu_use", "CPUs in use, whole cluster", cpu_use_.get(), Unit::kPart},
       {"mean_wait", "Mean wait, all jobs", wait_.get(), Unit::kSeconds},
       {"started", "IO-bound jobs started", started},
       {"most_held", "Most jobs held", if_observing(false, most_held_)},
       {"most_would_hold", "Most jobs it would hold", if_observing(true, most_held_)},
       {"would_hold", "Starts it would have held", if_observing(true, would_hold)},
       {"waited", "Transfers kept waiting, in all", if_any(transfers_waited), Unit::kSeconds},
       {"paused", "Steps paused by the brake, in all", if_any(paused), Unit::kSeconds},
       {"would_pause", "Pauses the brake would have made", if_any(would_pause), Unit::kSeconds}}};
  for (const auto& [name, wait] : accounts_)
    part.accounts.push_back({name.empty() ? "(no account)" : name, wait.weight, wait.get()});
  double total = 0;
  for (const auto& [cause, time] : causes_) total += time;
  for (const auto& [cause, time] : causes_) {
    if (time > 0) part.causes.emplace_back(cause, time / total);
  }
  std::ranges::stable_sort(part.causes, std::greater(), &std::pair<std::string, double>::second);
  return part;
}

}  // namespace iogate::report

#include "plugin/ctld/status_log.hpp"

#include <fmt/core.h>

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {
namespace {
constexpr Seconds kInterval{30};
constexpr int kBurst = 6;
}  // namespace

bool StatusLog::is_news(const std::string& topic, const std::string& gist, Time now) {
  Topic& last = topics_[topic];
  if (last.said == gist || last.budget_full_at > now + (kBurst - 1) * kInterval) return false;
  last = {gist, std::max(last.budget_full_at, now) + kInterval};
  return true;
}

void StatusLog::note(const Status& status, Time now) {
  if (is_news(" problem", status.problem, now) && !status.problem.empty()) {
    error("iogate: %s", status.problem.c_str());
  }
  const std::string mode(name_of(status.mode));
  if (is_news(" mode", mode, now)) info("iogate: mode %s", mode.c_str());
  if (status.mode == Mode::kOff) return;
  for (const ResourceStatus& resource : status.resources) {
    const Usage& usage = resource.usage;
    // A note's first word tells a fallback or an override; its numbers change all the time.
    const std::string gist = fmt::format("{} {} {}", name_of(resource.state), usage.held > 0,
                                         resource.note.substr(0, resource.note.find(' ')));
    if (!is_news(resource.name, gist, now)) continue;
    const std::string line = fmt::format(
        "{} is {}:{} slots {:.5g} of {:.5g}, {} running, {} {}{}", resource.name,
        name_of(resource.state), resource.load ? fmt::format(" load {:.2f},", *resource.load) : "",
        usage.slots_used, usage.slots, usage.running, usage.held,
        status.mode == Mode::kObserve ? "would be held" : "held",
        resource.note.empty() ? "" : "; " + resource.note);
    info("iogate: %s", line.c_str());
  }
}

}  // namespace iogate::ctld

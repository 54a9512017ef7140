#include "policy/verdict.hpp"

#include <fmt/core.h>

#include <array>

#include "util/text.hpp"

namespace iogate {
namespace {

/// Keeps the end of a long name, which is the part that tells files apart.
std::string shown(std::string_view name) {
  constexpr std::size_t kLimit = 120;
  if (name.empty()) return "same file";
  if (name.size() <= kLimit) return "file " + printable(name, kLimit);
  return "file ..." + printable(name.substr(name.size() - kLimit), kLimit);
}

std::string detail(const Verdict& v, const Settings& settings, std::string_view file) {
  const double window = settings.same_file_window.count();
  switch (v.cause) {
    case Cause::kNone:
      return v.overdue ? "admitted after iogate_max_wait" : "admitted";
    case Cause::kStarting:
      return "counting the running jobs";
    case Cause::kClosed:
      return "closed by an admin";
    case Cause::kLoad:
      return fmt::format("load {:.2f} >= {:.2f}", v.have, v.limit);
    case Cause::kBudget:
      return fmt::format("slots {:.5g} + {:.5g} > {:.5g}", v.have, v.need, v.limit);
    case Cause::kPace:
      return fmt::format("starts paced at {:.3g} slots/s", v.limit);
    case Cause::kQueue:
      return fmt::format("earlier jobs go first, slots {:.5g} of {:.5g}", v.have, v.limit);
    case Cause::kShare:
      return fmt::format("VO share {:.5g} + {:.5g} > {:.5g}", v.have, v.need, v.limit);
    case Cause::kSameFile:
      return fmt::format("{}: {:g} starts per {:g} s", shown(file), v.limit, window);
    case Cause::kFileRunning:
      return fmt::format("{}: {:g} running >= {:g}", shown(file), v.have, v.limit);
    case Cause::kLeader:
      return fmt::format("{}: one job leads by {:g} s", shown(file), v.limit);
    case Cause::kBurst:
      return fmt::format("user's burst: {:.0f} starts per {:g} s", v.limit, window);
    case Cause::kNodeSlots:
      return fmt::format("no free node has {:.5g} IO slots left", v.need);
  }
  return {};
}

}  // namespace

std::string_view name_of(Cause cause) {
  constexpr std::array<std::string_view, kCauseCount> kNames{
      "none",  "starting",  "closed",       "load",   "budget", "pace",      "queue",
      "share", "same_file", "file_running", "leader", "burst",  "node_slots"};
  return kNames.at(static_cast<std::size_t>(cause));
}

std::string describe(const Verdict& verdict, const Config& config, std::string_view file_name) {
  const bool named = verdict.resource < config.resources.size();
  return fmt::format("iogate: {}{}{}", named ? config.resources[verdict.resource].name + " " : "",
                     detail(verdict, config.settings, file_name),
                     verdict.fallback ? " (load unknown, fallback budget)" : "");
}

}  // namespace iogate

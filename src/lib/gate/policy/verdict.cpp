#include "gate/policy/verdict.hpp"

#include <fmt/format.h>

#include <cmath>

#include "common/util/calendar.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr std::size_t kLongestDetail = 120;

/// Keeps the end of a long name, which is the part that tells files apart.
std::string shown(std::string_view name) {
  if (name.empty()) return "same file";
  if (name.size() <= kLongestDetail) return "file " + printable(name, kLongestDetail);
  return "file ..." + printable(name.substr(name.size() - kLongestDetail), kLongestDetail);
}

constexpr double kDay = 86400;

}  // namespace

/// One float cannot hold a time to the second, so the days and the rest are kept apart.
Verdict hold_at(const Cause& cause, ResourceId resource, WallTime time) {
  const double seconds = std::floor(unix_seconds(time));
  return hold(cause, resource, std::floor(seconds / kDay), std::fmod(seconds, kDay));
}

std::string describe(const Verdict& refusal, const Config& config, std::string_view detail,
                     Wording wording) {
  const Cause& cause = *refusal.cause;
  const bool is_steady = wording == Wording::kSteady && !cause.steady_text.empty();
  const std::string time = refusal.waits_for(Cause::Kind::kAdmin)
                               ? local_time(from_unix(refusal.have * kDay + refusal.need))
                               : "";
  const std::string text = fmt::format(
      fmt::runtime(is_steady ? cause.steady_text : cause.text), fmt::arg("have", refusal.have),
      fmt::arg("need", refusal.need), fmt::arg("limit", refusal.limit),
      fmt::arg("file", shown(detail)),
      fmt::arg("order", detail.empty() ? "an admin has set a limit" : detail),
      fmt::arg("time", time), fmt::arg("window", config.settings.same_file_window.count()));
  const bool named = refusal.resource < config.resources.size();
  return fmt::format("iogate: {}{}{}", named ? config.resources[refusal.resource].name + " " : "",
                     text, refusal.fallback ? " (load unknown, fallback budget)" : "");
}

}  // namespace iogate

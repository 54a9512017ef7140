#include "common/config/control_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr double kMostSlots = 1e9;

std::optional<int> exit_code(std::string_view text) {
  const std::optional<double> code = parse_number(trim(text));
  if (!code || *code < 1 || *code > 255 || *code != std::floor(*code)) return std::nullopt;
  return static_cast<int>(*code);
}

std::vector<int> read_failure_codes(Record& line) {
  std::vector<int> codes;
  for (const std::string& item : line.list("FailureCodes")) {
    const std::vector<std::string_view> ends = split(item, '-');
    const std::optional<int> first = exit_code(ends.front());
    const std::optional<int> last = exit_code(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last) {
      line.fail("FailureCodes",
                fmt::format("'{}' is not an exit code from 1 to 255 or a range such as 50-54",
                            printable(item)));
    }
    for (int code = *first; code <= *last; ++code) {
      if (std::find(codes.begin(), codes.end(), code) == codes.end()) codes.push_back(code);
    }
  }
  return codes;
}

void read_auto(Record& line, ControlConfig& config) {
  config.min_slots = line.number("MinSlots", 0.01, kMostSlots).value_or(config.min_slots);
  config.initial_slots = line.number("InitialSlots", config.min_slots, kMostSlots)
                             .value_or(std::max(config.initial_slots, config.min_slots));
}

void read_score(Record& line, ScoreConfig& score) {
  score.throttle = line.number("Throttle", 0, kMostSlots).value_or(score.throttle);
  score.max_raw = line.number("MaxRawScore", 0, 1e9).value_or(score.max_raw);
  score.initial_raw = line.number("InitialRawScore", -10, score.max_raw).value_or(0);
  score.fill_to = line.number("FillTo", 0, kMostSlots).value_or(score.fill_to);
}

}  // namespace

ControlConfig read_control_config(Record& line) {
  ControlConfig config;
  config.kind =
      line.choice<ControllerKind>("Controller", {"threshold", "auto", "score"})
          .value_or(line.text("Slots") ? ControllerKind::kThreshold : ControllerKind::kAuto);
  config.failure_codes = read_failure_codes(line);
  // Another controller's keys stay unread, so that the line is refused for them.
  if (config.kind == ControllerKind::kAuto) read_auto(line, config);
  if (config.kind == ControllerKind::kScore) read_score(line, config.score);
  return config;
}

}  // namespace iogate

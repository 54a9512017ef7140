#include "common/config/settings.hpp"

#include <array>

#include "common/config/record.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

Record own_keys(std::string_view parameters, const std::string& origin) {
  Record record;
  std::string_view previous;
  for (std::string_view item : split(parameters, ',')) {
    item = trim(item);
    if (istarts_with(previous, "iogate") && parse_number(item)) {
      throw Error("{}: {},{} has a decimal comma; write a point", origin, printable(previous),
                  printable(item));
    }
    previous = item;
    if (!istarts_with(item, "iogate")) continue;
    const std::size_t equals = item.find('=');
    if (equals == std::string_view::npos) {
      throw Error("{}: {} has no value", origin, printable(item));
    }
    record.add({std::string(trim(item.substr(0, equals))),
                std::string(trim(item.substr(equals + 1))), origin});
  }
  return record;
}

}  // namespace

std::string_view name_of(Mode mode) {
  constexpr std::array kNames{"enforce", "observe", "off"};
  return kNames.at(static_cast<std::size_t>(mode));
}

std::optional<Mode> read_mode(std::string_view scheduler_parameters) {
  for (const std::string_view item : split(scheduler_parameters, ',')) {
    const std::vector<std::string_view> parts = split(item, '=');
    if (parts.size() != 2 || !iequals(trim(parts[0]), "iogate_mode")) continue;
    for (const Mode mode : {Mode::kEnforce, Mode::kObserve, Mode::kOff}) {
      if (iequals(trim(parts[1]), name_of(mode))) return mode;
    }
  }
  return std::nullopt;
}

Settings read_settings(std::string_view scheduler_parameters, const std::string& origin) {
  constexpr int kMaxCount = 1'000'000;
  constexpr double kYear = 366 * 86400;
  Record keys = own_keys(scheduler_parameters, origin);
  Settings s;
  s.mode = keys.choice<Mode>("iogate_mode", {"enforce", "observe", "off"}).value_or(s.mode);
  s.high = keys.number("iogate_high", 0.001, 1e6).value_or(s.high);
  s.low = keys.number("iogate_low", 0, 1e6).value_or(s.low <= s.high ? s.low : s.low * s.high);
  s.cpu_bound = keys.number("iogate_cpu_bound", 0, 1).value_or(s.cpu_bound);
  s.max_wait = keys.seconds("iogate_max_wait", 1, kYear).value_or(s.max_wait);
  s.same_file = keys.integer("iogate_same_file", 0, kMaxCount);
  s.same_file_window =
      keys.seconds("iogate_same_file_window", 0.1, 86400).value_or(s.same_file_window);
  s.same_file_running = keys.integer("iogate_same_file_running", 0, kMaxCount).value_or(0);
  s.burst = keys.integer("iogate_burst", 0, kMaxCount);
  s.node_slots = keys.number("iogate_node_slots", 0.001, kMaxCount);
  s.boost = keys.integer("iogate_boost", 0, 1'000'000'000).value_or(s.boost);
  keys.reject_unused();
  if (s.low > s.high)
    throw Error("{}: iogate_low={} is above iogate_high={}", origin, s.low, s.high);
  return s;
}

}  // namespace iogate

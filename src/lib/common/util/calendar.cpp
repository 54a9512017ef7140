#include "common/util/calendar.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "common/util/text.hpp"

namespace iogate {
namespace {

/// Later times cannot be meant, and would not fit the calendar.
constexpr double kLatest = 1e11;

std::tm parts_of(WallTime time) {
  const auto seconds = static_cast<std::time_t>(std::clamp(unix_seconds(time), 0.0, kLatest));
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return parts;
}

WallTime time_of(std::tm parts) {
  parts.tm_isdst = -1;
  return from_unix(static_cast<double>(std::mktime(&parts)));
}

/// A number with a unit that may be cut short, as in 30min.
std::optional<Seconds> with_unit(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 5> kUnits{
      {{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}}};
  const std::size_t letters = text.find_last_of("0123456789.") + 1;
  const std::optional<double> count = parse_number(text.substr(0, letters));
  for (const auto& [name, length] : kUnits) {
    if (count >= 0 && count < kLatest && istarts_with(name, trim(text.substr(letters))))
      return Seconds(*count * length);
  }
  return std::nullopt;
}

std::optional<std::tm> scan(const std::string& text, const char* format, std::tm parts) {
  const char* end = strptime(text.c_str(), format, &parts);
  if (end == nullptr || *end != '\0') return std::nullopt;
  // strptime takes 31 February.
  return parts_of(time_of(parts)).tm_mday == parts.tm_mday ? std::optional(parts) : std::nullopt;
}

}  // namespace

Time steady_time_of(WallTime time) {
  return steady_now() - std::max<Seconds>(wall_now() - time, {});
}

std::string local_time(WallTime time) {
  const std::tm parts = parts_of(time);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &parts)};
}

std::optional<Seconds> parse_duration(std::string_view text) {
  if (text.find(':') == std::string_view::npos) return with_unit(text);
  const std::size_t dash = text.find('-');
  const std::vector<std::string_view> clock = split(text.substr(dash + 1), ':');
  const std::optional<double> days =
      dash == std::string_view::npos ? 0 : parse_number(text.substr(0, dash));
  if (clock.size() != 3 || !(days >= 0 && days < kLatest)) return std::nullopt;
  double seconds = 0;
  for (const std::string_view part : clock) {
    const std::optional<double> value = parse_number(part);
    if (!(value >= 0 && value < kLatest)) return std::nullopt;
    seconds = 60 * seconds + value.value_or(0);
  }
  return Seconds(seconds + 86400 * days.value_or(0));
}

std::optional<WallTime> parse_time(std::string_view text, WallTime now, Tense tense) {
  std::string word = lower(trim(text));
  if (word == "now") return now;
  if (word.starts_with("now+") || word.starts_with("now-")) {
    const std::optional<Seconds> offset = with_unit(word.substr(4));
    return offset ? std::optional(word[3] == '+' ? now + *offset : now - *offset) : std::nullopt;
  }
  std::tm today = parts_of(now);
  today.tm_hour = today.tm_min = today.tm_sec = 0;
  if (word == "tomorrow") ++today.tm_mday;
  if (word == "today" || word == "tomorrow") return time_of(today);
  for (const auto& [name, clock] : {std::pair{"midnight", "0:00"},
                                    {"elevenses", "11:00"},
                                    {"noon", "12:00"},
                                    {"fika", "15:00"},
                                    {"teatime", "16:00"}}) {
    if (word == name) word = clock;
  }
  for (const char* format :
       {"%H:%M", "%H:%M:%S", "%I:%M%p", "%I:%M %p", "%I:%M:%S%p", "%I:%M:%S %p"}) {
    std::optional<std::tm> parts = scan(word, format, today);
    if (!parts) continue;
    if (tense == Tense::kFuture && time_of(*parts) < now) ++parts->tm_mday;
    if (tense == Tense::kPast && time_of(*parts) > now) --parts->tm_mday;
    return time_of(*parts);
  }
  for (const char* format : {"%Y-%m-%dt%H:%M:%S", "%Y-%m-%dt%H:%M", "%Y-%m-%d %H:%M:%S",
                             "%Y-%m-%d %H:%M", "%Y-%m-%d", "%m/%d/%y-%H:%M:%S", "%m/%d/%y-%H:%M",
                             "%m/%d-%H:%M:%S", "%m/%d-%H:%M", "%m/%d/%y", "%m/%d"}) {
    if (const std::optional<std::tm> parts = scan(word, format, today)) return time_of(*parts);
  }
  return std::nullopt;
}

}  // namespace iogate

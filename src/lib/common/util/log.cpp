#include "common/util/log.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <ctime>

namespace iogate {
namespace {
constexpr int kBurst = 10;
constexpr double kLinesPerSecond = 1.0 / 60;
}  // namespace

void log_line(std::string_view text) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  (void)std::strftime(stamp.data(), stamp.size(), "%FT%T", localtime_r(&now, &local));
  (void)std::fputs(fmt::format("[{}] {}\n", stamp.data(), text).c_str(), stderr);
}

bool Log::write(Topic& topic, std::string_view text, Time now) {
  if (topic.lines.spent_at(now, kLinesPerSecond) + 1 > kBurst) return false;
  topic.lines.spend(1, now, kLinesPerSecond);
  sink_(topic.skipped == 0 ? std::string(text)
                           : fmt::format("{} ({} changes not logged)", text, topic.skipped));
  topic.skipped = 0;
  return true;
}

void Log::state(const std::string& topic, std::string_view state, std::string_view text, Time now) {
  Topic& known = topics_[topic];
  std::string key(state);
  std::erase_if(key, [](char c) { return c >= '0' && c <= '9'; });
  if (key != known.seen && known.seen != known.logged) ++known.skipped;
  known.seen = key;
  if (key != known.logged && write(known, text, now)) known.logged = key;
}

void Log::event(const std::string& topic, std::string_view text, Time now) {
  Topic& known = topics_[topic];
  if (!write(known, text, now)) ++known.skipped;
}

bool Log::attempt(const std::string& topic, const std::function<void()>& action, Time now) {
  try {
    action();
  } catch (const std::exception& error) {
    state(topic, error.what(), fmt::format("{}: {}", topic, error.what()), now);
    return false;
  }
  state(topic, "", topic + ": works again", now);
  return true;
}

}  // namespace iogate

#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/util/bucket.hpp"

namespace iogate {

/// Writes a line with the time to stderr. A failure to do so is ignored.
void log_line(std::string_view text);

/// Gives each topic ten lines at once, and then one a minute.
class Log {
 public:
  explicit Log(std::function<void(std::string_view)> sink = log_line) : sink_(std::move(sink)) {}

  /// Logs `text` if `state` differs, other than in its digits, from the state last logged, which
  /// is "" at first. Called again and again, so that a flapping topic ends on its true state.
  void state(const std::string& topic, std::string_view state, std::string_view text, Time now);
  void event(const std::string& topic, std::string_view text, Time now);
  /// Runs `action`, and logs when it starts to throw and when it stops. True if it did not throw.
  bool attempt(const std::string& topic, const std::function<void()>& action, Time now);

 private:
  struct Topic {
    std::string seen;
    std::string logged;
    int skipped = 0;
    Bucket lines;
  };

  bool write(Topic& topic, std::string_view text, Time now);

  std::function<void(std::string_view)> sink_;
  std::map<std::string, Topic> topics_;
};

}  // namespace iogate

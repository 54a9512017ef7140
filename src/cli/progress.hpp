#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "common/util/time.hpp"

namespace iogate {

/// Shows progress on standard error, but stays silent for a short run. On a terminal it rewrites
/// one line.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_ && terminal_) (void)std::fputs("\r\033[K", stderr);
  }

  void show(std::string_view task, double done) {
    if (steady_now() < next_) return;
    next_ = steady_now() + Seconds(terminal_ ? 0.2 : 10);
    shown_ = true;
    fmt::print(stderr, "{}{}: {:.0f}%{}", terminal_ ? "\r" : "", task, 100 * done,
               terminal_ ? "\033[K" : "\n");
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  Time next_ = steady_now() + Seconds(2);
};

}  // namespace iogate

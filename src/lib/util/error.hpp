#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace iogate {

/// A failure whose message is written for the person who can fix it.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace iogate

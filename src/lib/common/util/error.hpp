#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace iogate {

/// A failure whose message is written for the person who can fix it.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The message of the Error that `action` throws; empty if it throws none.
template <typename Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const Error& failure) {
    return failure.what();
  }
  return {};
}

}  // namespace iogate

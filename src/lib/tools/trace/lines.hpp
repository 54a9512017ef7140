#pragma once

#include <optional>
#include <string_view>

namespace iogate::trace {

/// Walks over the lines that are not blank.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}
  std::optional<std::string_view> next();
  /// Of the line last returned.
  std::size_t number() const { return number_; }

 private:
  std::string_view rest_;
  std::size_t number_ = 0;
};

}  // namespace iogate::trace

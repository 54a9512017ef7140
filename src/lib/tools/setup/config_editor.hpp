#pragma once

// Adds lines and keys to iogate.conf, and leaves the rest of it as it is.

#include <string>
#include <string_view>

#include "common/config/config.hpp"
#include "tools/setup/draft.hpp"

namespace iogate::setup {

/// Key=Value, with quotes if the value needs them.
std::string pair_text(std::string_view key, std::string_view value);

class ConfigEditor {
 public:
  ConfigEditor(Draft& draft, std::string path, const Settings& settings)
      : draft_(draft), path_(std::move(path)), settings_(settings) {}

  /// With the changes so far. Throws Error with the file, line and cause if it is not valid.
  Config config() const;
  bool has_global(std::string_view key) const;
  /// Whether a comment has this word.
  bool has_in_comment(std::string_view word) const;

  void add_line(std::string text);
  void set_global(std::string_view key, std::string_view value);
  /// Does nothing if the SE has that key, whatever its value.
  void add_to_storage(std::string_view name, std::string_view key, std::string_view value);

 private:
  std::string text() const { return draft_.file(path_).after.value_or(""); }

  Draft& draft_;
  std::string path_;
  Settings settings_;
};

}  // namespace iogate::setup

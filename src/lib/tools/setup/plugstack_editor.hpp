#pragma once

// Changes the node plugin's line in plugstack.conf, or in a file that it includes.

#include <optional>
#include <string>
#include <string_view>

#include "tools/setup/draft.hpp"

namespace iogate::setup {

inline constexpr std::string_view kNodePlugin = "spank_iogate.so";

class PlugstackEditor {
 public:
  PlugstackEditor(Draft& draft, std::string path) : draft_(draft), path_(std::move(path)) {}

  bool has_plugin() const;
  /// The value of the plugin's NAME=VALUE.
  std::optional<std::string> option(std::string_view name) const;

  /// The line goes in plugstack.conf itself, which Slurm sends to configless nodes.
  void add_plugin(const std::string& folder);
  /// The plugin must have its line.
  void set_option(std::string_view name, std::string_view value);
  void comment_out_plugin();

 private:
  Draft& draft_;
  std::string path_;
};

}  // namespace iogate::setup

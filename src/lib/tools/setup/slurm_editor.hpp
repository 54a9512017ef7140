#pragma once

// Changes the lists in slurm.conf, each in the line and the file that Slurm takes it from.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/setup/draft.hpp"

namespace iogate::setup {

/// One item of a list such as PluginDir or SchedulerParameters.
struct ListItem {
  std::string key;
  std::string text;
  /// The site's own item that this one stands in for, if any.
  std::string replaces{};
};

/// Items are told apart by their names, which end at "=" and ignore case.
class SlurmEditor {
 public:
  enum class Place { kFirst, kLast };

  SlurmEditor(Draft& draft, std::string path) : draft_(draft), path_(std::move(path)) {}

  std::vector<std::string> items(std::string_view key) const;
  /// The whole item that has the name of `text`.
  std::optional<std::string> find(std::string_view key, std::string_view text) const;

  /// A key that is absent gets a line at the end of slurm.conf.
  void add(std::string_view key, std::string_view text, Place place);
  void replace(std::string_view key, std::string_view old_text, std::string_view text);
  /// A line goes with its only item, but its comment stays.
  void remove(std::string_view key, std::string_view text);

  /// The whole configuration as one text, with each included file in place of its Include.
  std::string flattened() const;

 private:
  Draft& draft_;
  std::string path_;
};

}  // namespace iogate::setup

#pragma once

// What each "iogate setup --apply" has changed, so that --undo can take it back.

#include <optional>
#include <string>
#include <vector>

#include "tools/setup/draft.hpp"
#include "tools/setup/slurm_editor.hpp"

namespace iogate::setup {

struct LineChange {
  /// Counted from 0.
  std::size_t number = 0;
  /// Empty for a line that was added.
  std::optional<std::string> before;
  std::string after;
};

struct FileChange {
  std::string path;
  bool was_created = false;
  /// How many lines the file had, if the last of them had no ending.
  std::size_t open_line = 0;
  std::vector<LineChange> lines{};
};

/// The editors change lines in place and add lines at the end, so lines are paired by number.
FileChange change_of(const Draft::File& file);

/// Takes back each line that is still as setup wrote it, wherever it has moved in its file.
/// Returns whether all were.
bool revert(const FileChange& change, Draft& draft);

/// One "iogate setup --apply".
struct Run {
  std::vector<FileChange> files;
  /// What it added to slurm.conf and plugstack.conf, which must go even from a line that the admin
  /// has edited since.
  std::vector<ListItem> items;
  bool added_node_plugin = false;
  /// Whether iogate.conf was not valid before, as when its SEs lacked a JobService.
  bool mended_config = false;
  /// The StateDir that it made, or empty.
  std::string made_folder;
};

/// Beside slurm.conf, since --undo must find it whatever has become of iogate.conf.
std::string journal_path(const std::string& slurm_conf);

/// The oldest comes first.
std::vector<Run> read_journal(Draft& draft, const std::string& path);
/// With no runs, the file is removed.
void write_journal(Draft& draft, const std::string& path, const std::vector<Run>& runs);

}  // namespace iogate::setup

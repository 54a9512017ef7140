// Finds the lines that a run has changed, stores them in iogate-setup.json, and reverts them.

#include "tools/setup/journal.hpp"

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/json.hpp"

namespace iogate::setup {
namespace {

constexpr int kVersion = 1;

/// The line with that text which is nearest to where setup wrote it.
std::optional<std::size_t> find_line(const std::vector<Line>& lines, const LineChange& change) {
  const auto distance = [&](std::size_t number) {
    return std::max(number, change.number) - std::min(number, change.number);
  };
  std::optional<std::size_t> nearest;
  for (std::size_t number = 0; number < lines.size(); ++number) {
    if (lines[number].text != change.after) continue;
    if (!nearest || distance(number) < distance(*nearest)) nearest = number;
  }
  return nearest;
}

/// JSON's strings are UTF-8. Any other text is stored as an array of its bytes.
Json encode_text(const std::string& text) {
  if (Json(text).text() == text && text.find('\0') == text.npos) return text;
  return std::vector<unsigned char>(text.begin(), text.end());
}

std::string decode_text(const Json& value) {
  if (const std::optional<std::string> text = value.text()) return *text;
  if (!value.is_array()) throw Error("a text is missing");
  std::string bytes;
  for (const Json& byte : value.items()) bytes += static_cast<char>(byte.count<int>());
  return bytes;
}

/// Paths in the journal's own folder are relative, so that a copy of the folder undoes itself.
Json encode_file(const FileChange& file, const std::string& folder) {
  Json lines = Json::array();
  for (const LineChange& line : file.lines) {
    lines.push(Json::object({{"number", line.number},
                             {"before", line.before ? encode_text(*line.before) : Json()},
                             {"after", encode_text(line.after)}}));
  }
  const std::string path = file.path.substr(file.path.starts_with(folder) ? folder.size() : 0);
  return Json::object({{"path", encode_text(path)},
                       {"was_created", file.was_created},
                       {"open_line", file.open_line},
                       {"lines", lines}});
}

FileChange decode_file(const Json& value, const std::string& folder) {
  const std::string path = decode_text(value["path"]);
  FileChange file{.path = path.starts_with('/') ? path : folder + path,
                  .was_created = value["was_created"].is_true(),
                  .open_line = value["open_line"].count<std::size_t>()};
  for (const Json& line : value["lines"].items()) {
    file.lines.push_back({line["number"].count<std::size_t>(), {}, decode_text(line["after"])});
    if (!line["before"].is_null()) file.lines.back().before = decode_text(line["before"]);
  }
  return file;
}

Json encode_run(const Run& run, const std::string& folder) {
  Json files = Json::array();
  for (const FileChange& file : run.files) files.push(encode_file(file, folder));
  Json items = Json::array();
  for (const ListItem& item : run.items) {
    items.push(Json::object({{"key", item.key},
                             {"text", encode_text(item.text)},
                             {"replaces", encode_text(item.replaces)}}));
  }
  return Json::object({{"files", files},
                       {"items", items},
                       {"added_node_plugin", run.added_node_plugin},
                       {"mended_config", run.mended_config},
                       {"made_folder", encode_text(run.made_folder)}});
}

Run decode_run(const Json& value, const std::string& folder) {
  Run run;
  for (const Json& file : value["files"].items()) run.files.push_back(decode_file(file, folder));
  for (const Json& item : value["items"].items()) {
    run.items.push_back(
        {decode_text(item["key"]), decode_text(item["text"]), decode_text(item["replaces"])});
  }
  run.added_node_plugin = value["added_node_plugin"].is_true();
  run.mended_config = value["mended_config"].is_true();
  run.made_folder = decode_text(value["made_folder"]);
  return run;
}

std::string folder_of(const Draft::File& journal) {
  return journal.path.substr(0, journal.path.rfind('/') + 1);
}

}  // namespace

FileChange change_of(const Draft::File& file) {
  const std::vector<Line> before = split_lines(file.before.value_or(""));
  const std::vector<Line> after = split_lines(file.after.value_or(""));
  FileChange change{.path = file.path, .was_created = !file.before};
  if (!before.empty() && before.back().ending.empty()) change.open_line = before.size();
  for (std::size_t number = 0; number < after.size(); ++number) {
    if (number >= before.size()) {
      change.lines.push_back({number, std::nullopt, after[number].text});
    } else if (before[number].text != after[number].text) {
      change.lines.push_back({number, before[number].text, after[number].text});
    }
  }
  return change;
}

bool revert(const FileChange& change, Draft& draft) {
  if (!draft.file(change.path).after) return true;
  std::vector<Line> lines = draft.lines(change.path);
  bool is_complete = true;
  for (auto line = change.lines.rbegin(); line != change.lines.rend(); ++line) {
    const std::optional<std::size_t> number = find_line(lines, *line);
    if (!number) {
      is_complete = false;
    } else if (line->before) {
      lines[*number].text = *line->before;
    } else if (!line->after.empty() || *number + 1 == lines.size()) {
      // A blank line ends a continued one, so it stays while others follow it.
      lines.erase(lines.begin() + static_cast<std::ptrdiff_t>(*number));
    }
  }
  if (!lines.empty() && lines.size() == change.open_line) lines.back().ending.clear();
  draft.set_lines(change.path, lines);
  if (change.was_created && lines.empty()) draft.file(change.path).after.reset();
  return is_complete;
}

std::string journal_path(const std::string& slurm_conf) {
  return slurm_conf.substr(0, slurm_conf.rfind('/') + 1) + "iogate-setup.json";
}

std::vector<Run> read_journal(Draft& draft, const std::string& path) {
  const Draft::File& journal = draft.file(path);
  std::vector<Run> runs;
  if (!journal.after) return runs;
  try {
    for (const Json& run : parse_versioned(*journal.after, kVersion)["runs"].items())
      runs.push_back(decode_run(run, folder_of(journal)));
  } catch (const Error& error) {
    throw Error("{}: {}. Without this file setup works again, but cannot undo its earlier changes",
                path, error.what());
  }
  return runs;
}

void write_journal(Draft& draft, const std::string& path, const std::vector<Run>& runs) {
  Draft::File& journal = draft.file(path);
  // It has lines of iogate.conf, which may hold a URL with a token.
  journal.mode = 0600;
  if (runs.empty()) return journal.after.reset();
  Json list = Json::array();
  for (const Run& run : runs) list.push(encode_run(run, folder_of(journal)));
  journal.after = Json::object({{"version", kVersion}, {"runs", list}}).dump(2) + '\n';
}

}  // namespace iogate::setup

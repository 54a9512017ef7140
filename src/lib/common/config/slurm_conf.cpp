#include "common/config/slurm_conf.hpp"

#include <glob.h>
#include <unistd.h>

#include <algorithm>

#include "common/config/locate.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

std::vector<std::string> expand(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_NOMAGIC, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

/// Takes one word, or one quoted string, off the front.
std::string_view take_word(std::string_view& rest, std::string_view stops) {
  const bool quoted = rest.starts_with('"');
  if (quoted) rest.remove_prefix(1);
  const std::string_view word = rest.substr(0, rest.find_first_of(quoted ? "\"" : stops));
  rest = trim(rest.substr(std::min(rest.size(), word.size() + (quoted ? 1 : 0))));
  return word;
}

}  // namespace

SlurmConf::SlurmConf(const std::string& path) : path_(path) { read(path, 0); }

SlurmConf SlurmConf::from_controller(std::string_view shown) {
  SlurmConf conf;
  conf.path_ = "slurmctld's configuration";
  for (const std::string_view line : split(shown, '\n')) {
    const std::size_t equals = line.find(" = ");
    if (equals == std::string_view::npos) continue;
    const std::string_view text = trim(line.substr(equals + 3));
    const std::string key = lower(trim(split(line.substr(0, equals), '[').front()));
    // SlurmUser comes with its id in brackets.
    const std::string_view value = key == "slurmuser" ? split(text, '(').front() : text;
    if (text != "(null)") conf.values_[key].push_back({std::string(value), conf.path_});
  }
  return conf;
}

void SlurmConf::read(const std::string& path, int depth) {
  constexpr int kMaxDepth = 8;
  if (depth > kMaxDepth) throw Error("{}: Include nests deeper than {}", path, kMaxDepth);
  const std::string text = read_file(path, 64 * kMaxConfigBytes);
  std::string line;
  int number = 0;
  int first = 1;
  for (const std::string_view part : split(without_bom(text), '\n')) {
    ++number;
    line += trim(part.substr(0, part.find('#')));
    if (line.ends_with('\\')) {
      line.pop_back();
      continue;
    }
    read_line(std::exchange(line, {}), fmt::format("{}:{}", path, first), depth);
    first = number + 1;
  }
}

void SlurmConf::read_line(std::string_view line, const std::string& origin, int depth) {
  while (!line.empty()) {
    const std::string key = lower(take_word(line, " \t="));
    if (key == "include") {
      std::string name(line);
      if (const std::size_t at = name.find("%c"); at != std::string::npos) {
        name.replace(at, 2, lower(get("ClusterName").text));
      }
      for (const std::string& path : expand(beside(name))) read(path, depth + 1);
      return;
    }
    if (!line.starts_with('=')) return;
    line = trim(line.substr(1));
    values_[key].push_back({std::string(take_word(line, " \t")), origin});
  }
}

SlurmConf::Value SlurmConf::get(std::string_view key) const {
  const auto found = values_.find(lower(key));
  return found == values_.end() ? Value{"", path_} : found->second.back();
}

std::vector<SlurmConf::Value> SlurmConf::all(std::string_view key) const {
  const auto found = values_.find(lower(key));
  return found == values_.end() ? std::vector<Value>() : found->second;
}

std::vector<std::string> SlurmConf::controllers() const {
  std::vector<std::string> hosts;
  for (const char* key : {"SlurmctldHost", "ControlMachine", "BackupController"}) {
    for (const Value& value : all(key)) {
      // An address may follow in brackets.
      for (const std::string_view host : split(split(value.text, '(').front(), ','))
        hosts.emplace_back(host);
    }
  }
  return hosts;
}

Settings SlurmConf::settings() const {
  const Value parameters = get("SchedulerParameters");
  return read_settings(parameters.text, parameters.origin);
}

std::string SlurmConf::beside(const std::string& path) const {
  return path.starts_with('/') ? path : path_.substr(0, path_.rfind('/') + 1) + path;
}

Config load_site_config(const std::optional<std::string>& path) {
  const std::string slurm_conf = slurm_conf_path();
  const bool readable = access(slurm_conf.c_str(), R_OK) == 0;
  return load_config(path.value_or(iogate_conf_path(slurm_conf)),
                     readable ? SlurmConf(slurm_conf).settings() : Settings{});
}

std::optional<Mode> load_site_mode() {
  std::optional<Mode> mode;
  failure_of([&] {
    const std::string parameters = SlurmConf(slurm_conf_path()).get("SchedulerParameters").text;
    mode = read_mode(parameters).value_or(Settings().mode);
  });
  return mode;
}

}  // namespace iogate

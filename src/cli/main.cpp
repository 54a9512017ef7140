#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>

#include "cli/command.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

struct Definition {
  const char* summary;
  void (*define)(Command);
};

std::map<std::string, Definition>& definitions() {
  static std::map<std::string, Definition> all;
  return all;
}

/// The commands as --help lists them.
constexpr std::array<std::pair<const char*, const char*>, 5> kGroups{{
    {"For users", "status explain top tag submit"},
    {"Inside a job", "transfer match"},
    {"For admins, day to day", "override audit report"},
    {"For installing and removing", "setup check monitor selftest release-all"},
    {"For trying it out", "demo simulate tune"},
}};

std::function<int()> chosen_action;
/// By subcommand.
std::map<std::string, std::vector<std::string>*> trailing_targets;

/// Returns how many arguments are left for CLI11, which would take [a,b] for a list.
int take_trailing_words(int argc, char** argv) {
  const auto target = trailing_targets.find(argc > 1 ? argv[1] : "");
  char** end = argv + argc;
  char** mark = std::find(argv, end, std::string_view("--"));
  if (target == trailing_targets.end() || mark == end) return argc;
  target->second->assign(mark + 1, end);
  return static_cast<int>(mark - argv);
}

int dispatch(int argc, char** argv) {
  CLI::App app("Storage-aware job admission for Slurm", "iogate");
  app.set_version_flag("--version", PACKAGE_STRING);
  for (const auto& [group, names] : kGroups) {
    for (const std::string_view word : split(names, ' ')) {
      const auto entry = definitions().extract(std::string(word));
      entry.mapped().define(Command(&app).subcommand(entry.key(), entry.mapped().summary));
      app.get_subcommand(entry.key())->group(group);
    }
  }
  if (!definitions().empty())
    throw Error("the command {} is in no group", definitions().begin()->first);
  try {
    app.parse(take_trailing_words(argc, argv), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (chosen_action) return chosen_action();
  fmt::print(stderr, "{}", app.help());
  return 2;
}

}  // namespace

Subcommand::Subcommand(const char* name, const char* summary, void (*define)(Command)) noexcept {
  definitions()[name] = {summary, define};
}

Command Command::subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(0, 1);
  return Command(app_->add_subcommand(name, summary));
}

void Command::flag(const std::string& name, bool& target, const std::string& help) {
  app_->add_flag(name, target, help);
}

template <typename Value>
void Command::option(const std::string& name, Value& target, const std::string& help) {
  CLI::Option* added = app_->add_option(name, target, help);
  if constexpr (std::is_same_v<Value, double> || std::is_same_v<Value, std::optional<double>>) {
    // NaN would pass every test of a range.
    added->check([](const std::string& text) {
      return std::isfinite(std::strtod(text.c_str(), nullptr)) ? "" : "must be a finite number";
    });
  }
}

template void Command::option(const std::string&, std::string&, const std::string&);
template void Command::option(const std::string&, int&, const std::string&);
template void Command::option(const std::string&, double&, const std::string&);
template void Command::option(const std::string&, std::optional<std::string>&, const std::string&);
template void Command::option(const std::string&, std::optional<int>&, const std::string&);
template void Command::option(const std::string&, std::optional<double>&, const std::string&);
template void Command::option(const std::string&, std::vector<std::string>&, const std::string&);

void Command::required(const std::string& name, std::string& target, const std::string& help) {
  app_->add_option(name, target, help)->required();
}

void Command::trailing(std::vector<std::string>& target, const std::string& help) {
  trailing_targets[app_->get_name()] = &target;
  app_->footer(help);
}

void Command::run(std::function<int()> action) {
  app_->callback([action = std::move(action)] {
    if (!chosen_action) chosen_action = action;
  });
}

}  // namespace iogate

int main(int argc, char** argv) {
  try {
    const int status = iogate::dispatch(argc, argv);
    if (std::cout.flush().fail() || std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw iogate::Error("cannot write the output: {}", iogate::errno_text());
    return status;
  } catch (const iogate::UsageError& error) {
    std::cerr << "iogate: " << error.message << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "iogate: " << error.what() << '\n';
    return 1;
  }
}

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>

#include "cli/command.hpp"
#include "util/error.hpp"

namespace iogate {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::vector<std::string> parts;
  bool keep = false;
  bool observe = false;
  bool json = false;
};

/// Where a configured folder is now, since an installation may be staged or moved.
fs::path relocated(const fs::path& folder) {
  const fs::path bin = fs::read_symlink("/proc/self/exe").parent_path();
  return (bin / folder.lexically_relative(IOGATE_BINDIR)).lexically_normal();
}

int run_demo(const Options& options) {
  const fs::path script = relocated(IOGATE_DATADIR) / "demo.sh";
  if (!fs::exists(script)) {
    throw Error("{} is missing: install iogate first, or run ./bootstrap demo", script.string());
  }
  std::vector<std::string> words{"bash", script, relocated(IOGATE_PREFIX)};
  if (options.keep) words.emplace_back("--keep");
  if (options.observe) words.emplace_back("--observe");
  if (options.json) words.emplace_back("--json");
  words.insert(words.end(), options.parts.begin(), options.parts.end());

  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  throw Error("cannot run bash: {}", std::strerror(errno));
}

void define(Command command) {
  auto options = std::make_shared<Options>();
  command.option("parts", options->parts,
                 "Only these: gate, same-file, boost, nodes, shares, resource; or none");
  command.flag("--keep", options->keep, "Afterwards open a shell on the cluster");
  command.flag("--observe", options->observe, "Hold nothing, to see the difference");
  command.flag("--json", options->json, "Print the summary as JSON, and the rest on stderr");
  command.run([options] { return run_demo(*options); });
}

const Subcommand kDemo("demo", "Show the gate at work on a private cluster (needs root)", define);

}  // namespace
}  // namespace iogate

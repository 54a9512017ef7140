#include <memory>

#include "cli/command.hpp"
#include "cli/script.hpp"

namespace iogate {
namespace {

struct Options {
  std::vector<std::string> parts;
  bool keep = false;
  bool observe = false;
  bool json = false;
};

int run_demo(const Options& options) {
  std::vector<std::string> words = options.parts;
  if (options.keep) words.emplace_back("--keep");
  if (options.observe) words.emplace_back("--observe");
  if (options.json) words.emplace_back("--json");
  exec_script("demo.sh", words);
}

void define(Command command) {
  auto options = std::make_shared<Options>();
  command.option("parts", options->parts,
                 "Only these: untagged, gate, same-file, boost, nodes, shares, resource, transfer, "
                 "brake; or none");
  command.flag("--keep", options->keep, "Afterwards open a shell on the cluster");
  command.flag("--observe", options->observe, "Hold nothing, to see the difference");
  command.flag("--json", options->json, "Print the summary as JSON, and the rest on stderr");
  command.run([options] { return run_demo(*options); });
}

const Subcommand kDemo("demo", "Show a storm of jobs held back on a private cluster (needs root)",
                       define);

}  // namespace
}  // namespace iogate

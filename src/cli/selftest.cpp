#include <memory>

#include "cli/command.hpp"
#include "cli/script.hpp"

namespace iogate {
namespace {

void define(Command command) {
  const auto json = std::make_shared<bool>(false);
  command.flag("--json", *json, "Print JSON");
  command.run([json]() -> int { exec_script("selftest.sh", {*json ? "json" : "text"}); });
}

const Subcommand kSelftest(
    "selftest", "Test the gate against this machine's Slurm, on a private cluster (needs root)",
    define);

}  // namespace
}  // namespace iogate

#include <fmt/format.h>

#include <exception>

#include "trial.hpp"

int main(int argc, char** argv) try {
  using namespace iogate::bench;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool serving = (words.size() == 5 || words.size() == 6) && words[0] == "serve";
  if (!serving && !(words.size() == 3 && words[0] == "plan")) {
    fmt::print(stderr,
               "usage: bench-rig plan SCENARIO SEED\n"
               "       bench-rig serve SCENARIO SEED PORT MONITOR_FILE [QUEUE_LENGTH]\n");
    return 2;
  }
  const Trial trial = make_trial(words[1], std::stoul(words[2]));
  ServerOptions options;
  if (serving) options = {static_cast<std::uint16_t>(std::stoi(words[3])), words[4], std::nullopt};
  if (words.size() == 6) options.queue_length = std::stoi(words[5]);
  fmt::print("{}\n", (serving ? serve(trial, options) : plan(trial)).dump());
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "bench-rig: {}\n", error.what());
  return 1;
}

// usage: scale-steps HOST:PORT FIRST STEPS
// Stands in for that many steps, each a job of its own with the client that the node plugin uses.
// They report until the process is ended.
#include <deque>
#include <thread>

#include "common/service/client.hpp"
#include "common/service/slurm_access.hpp"
#include "common/util/error.hpp"

namespace iogate::service {
namespace {

/// A busy step on an SE, with some other traffic. Real figures are not round, and take longer to
/// read than those that are.
StepUsage usage_of(std::uint32_t index, Seconds wall) {
  const double seconds = wall.count();
  return {.job = 1000000 + index,
          .step = kBatchStep,
          .uid = 2000 + index % 100,
          .node = fmt::format("node{:04}", index / 64),
          .last = false,
          .wall = wall,
          .traffic = {{"se1", 3.1e6 * seconds, 2.2e5 * seconds, 0.87 * seconds, 0.43 * seconds},
                      {"", 1.3e4 * seconds, 7.7e3 * seconds, 0, 0}}};
}

[[noreturn]] void run(const std::vector<Address>& addresses, std::uint32_t first,
                      std::uint32_t steps) {
  const Trust trust = trust_in(slurm_access(), Config());
  const Time began = steady_now();
  std::deque<Reporter> reporters;
  while (reporters.size() < steps) reporters.emplace_back(addresses, trust);
  // Spread evenly, every report wakes the service by itself, which costs it the most.
  for (Time next = steady_now();;) {
    for (std::uint32_t index = 0; index < steps; ++index) {
      const std::shared_ptr<const NodeSettings> settings = reporters[index].settings();
      std::this_thread::sleep_until(next +=
                                    (settings ? *settings : NodeSettings()).interval / steps);
      reporters[index].report(usage_of(first + index, steady_now() - began));
    }
  }
}

}  // namespace
}  // namespace iogate::service

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw iogate::Error("usage: scale-steps HOST:PORT FIRST STEPS");
    iogate::service::run(iogate::parse_addresses(argv[1]), std::stoul(argv[2]),
                         std::stoul(argv[3]));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

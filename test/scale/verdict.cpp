// The cost of one verdict for 100,000 jobs on 50 SEs, each with a file of its own. The argument is
// the number of those files that another job has just started on.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <cstdlib>
#include <unordered_map>

#include "gate/policy/classify.hpp"
#include "gate/policy/gate.hpp"

namespace {

std::size_t allocations = 0;

void verdict(benchmark::State& state) {
  constexpr int kStorageElements = 50;
  constexpr int kFiles = 100'000;
  std::string text;
  for (int i = 0; i < kStorageElements; ++i) text += fmt::format("StorageName=se{} Slots=1e6\n", i);
  const iogate::Config config = iogate::read_config(text, "");
  const iogate::Classifier classifier(config);
  iogate::Gate gate(config);
  const iogate::Time now = iogate::steady_now();
  std::vector<iogate::Demand> jobs;
  for (int i = 0; i < kFiles; ++i) {
    const std::string tag = fmt::format(R"(IOWeight=1; StorageElement="se{}"; InputData="/f{}")",
                                        i % kStorageElements, i);
    jobs.push_back(classifier.classify(tag, {}).demand);
    if (i % (kFiles / state.range(0)) == 0) gate.restore(i, jobs.back(), now - iogate::Seconds(1));
  }

  std::size_t next = 0;
  const std::size_t before = allocations;
  while (state.KeepRunning()) {
    // Every job is admitted, which is the longest path through the rules.
    const iogate::Verdict result = gate.admit(jobs[next++ % kFiles], nullptr, now);
    if (!result.admitted()) state.SkipWithError("a job was held");
  }
  const std::size_t made = allocations - before;
  state.counters["allocations"] = static_cast<double>(made);
}

using Record = iogate::FilePacer::Record;
using OwnTable = iogate::FlatMap<Record>;
using StandardTable = std::unordered_map<std::uint64_t, Record>;

void add(OwnTable& table, std::uint64_t key) { table.add(key, {}); }
void add(StandardTable& table, std::uint64_t key) { table[key]; }
bool has(const OwnTable& table, std::uint64_t key) { return table.find(key) != nullptr; }
bool has(const StandardTable& table, std::uint64_t key) { return table.contains(key); }

/// The table of files against the standard one. A sweep looks up the ten files of 100,000 jobs.
template <typename Table>
void file_lookup(benchmark::State& state) {
  constexpr std::uint64_t kWanted = 1'000'000;
  Table table;
  for (std::uint64_t i = 0; i < kWanted; i += kWanted / state.range(0))
    add(table, iogate::mix(i, 1));
  std::uint64_t next = 0;
  while (state.KeepRunning())
    benchmark::DoNotOptimize(has(table, iogate::mix(next++ % kWanted, 1)));
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*size*/) noexcept {
  std::free(block);
}

BENCHMARK(verdict)->Arg(10'000)->Arg(100'000);
BENCHMARK(file_lookup<OwnTable>)->Arg(10'000)->Arg(100'000);
BENCHMARK(file_lookup<StandardTable>)->Arg(10'000)->Arg(100'000);
BENCHMARK_MAIN();

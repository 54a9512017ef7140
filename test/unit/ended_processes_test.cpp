// The bytes of processes that end between two samples.

#include "node/traffic/ended_processes.hpp"

#include "unit.hpp"

namespace {

using namespace iogate::node;  // NOLINT(google-build-using-namespace)

const Place kServer{.device = "0:40", .is_remote = true};
constexpr Counters kStart{.read = 30e3, .reads = 40};

/// One run of a program that reads this much in large calls.
Counters reader(double bytes) { return {.read = kStart.read + bytes, .reads = kStart.reads + 4}; }

/// A step that runs one short program after another, five to a sample.
class Loop {
 public:
  /// Each returns the bytes that this sample has charged to the server.
  double sees_nothing(const Counters& each) { return sample(each, nullptr, 0); }
  double sees_a_start(const Counters& each) { return sample(each, &kStart, 0); }
  double sees_a_fetch(const Counters& each) { return sample(each, &each, each.read - kStart.read); }

 private:
  double sample(const Counters& each, const Counters* seen, double fetched) {
    for (int run = 0; run < 5; ++run) ended_ += each;
    std::vector<Process> processes;
    std::map<pid_t, ByteShares> shares;
    if (seen != nullptr) {
      Process& process = processes.emplace_back();
      process.pid = ++last_pid_;
      process.has_turnover = true;
      process.counters = process.threads.emplace_back().added = *seen;
      shares[process.pid].add(kServer, kIn, Basis::kCalls, fetched);
    }
    double bytes = 0;
    for (const Moved& moved : meter_.sample(processes, ended_, shares).moved) bytes += moved.bytes;
    if (seen != nullptr) ended_ += *seen;
    return bytes;
  }

  EndedProcesses meter_{{}};
  Counters ended_;
  pid_t last_pid_ = 0;
};

}  // namespace

TEST(ended_processes, copies_count_though_most_are_seen_only_as_they_start) {
  Loop loop;
  double bytes = 0;
  for (int sample = 0; sample < 400; ++sample)
    bytes += sample % 40 == 0 ? loop.sees_a_fetch(reader(5e5)) : loop.sees_a_start(reader(5e5));
  ck_assert_double_eq_tol(bytes / (400 * 5 * 5e5), 1, 0.02);
}

TEST(ended_processes, copies_still_count_after_one_has_stalled) {
  Loop loop;
  loop.sees_a_fetch(reader(5e5));
  for (int sample = 0; sample < 50; ++sample) loop.sees_nothing({});
  ck_assert_double_eq_tol(loop.sees_nothing(reader(5e5)) / (5 * 5e5), 1, 0.02);
}

TEST(ended_processes, a_far_faster_loop_after_the_copies_is_not_charged_to_their_server) {
  Loop loop;
  for (int sample = 0; sample < 20; ++sample)
    ck_assert_double_gt(loop.sees_a_fetch(reader(2e5)), 0);
  for (int sample = 0; sample < 20; ++sample)
    ck_assert_double_eq(loop.sees_nothing(reader(2e7)), 0);
}

TEST(ended_processes, programs_that_only_start_soon_stop_counting_as_copies) {
  Loop loop;
  ck_assert_double_gt(loop.sees_a_fetch(reader(2e5)), 0);
  for (int sample = 0; sample < 17; ++sample) loop.sees_a_start(kStart);
  ck_assert_double_eq(loop.sees_a_start(kStart), 0);
}

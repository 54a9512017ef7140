#include "brake/burner.hpp"

#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <new>
#include <system_error>
#include <thread>

namespace iogate::brake {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

/// The burner has been off the CPU if its clock has jumped by this much. It is a usual timer tick.
constexpr milliseconds kJump{4};
/// On a busy node it may take this long to be run at all.
constexpr milliseconds kStartTime{50};
constexpr milliseconds kWinTime{5};
/// Each try lets every thread of the job make a call. A job that computes can win them all, and
/// then uses up the quota by itself.
constexpr int kTries = 3;

/// To tell this clock, the kernel charges the thread for its time. That draws on the quota, or
/// stops the thread until the quota is renewed.
void draw_on_quota() {
  timespec ignored{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ignored);
}

/// Returns just after a timer tick, which is when the coarse clock moves.
void await_tick() {
  const auto coarse = [] {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_nsec;
  };
  for (const long before = coarse(); coarse() == before;) continue;
}

void signal_on(int pipe) { (void)!write(pipe, "", 1); }

bool is_hung_up(int pipe) {
  pollfd state{pipe, 0, 0};
  return poll(&state, 1, 0) > 0;
}

}  // namespace

Burner::Burner(const cgroups::CpuQuota& quota, const std::string& leaf) : quota_(quota) {
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> orders{};
  std::array<int, 2> events{};
  if (memory == MAP_FAILED || pipe(orders.data()) != 0 || pipe2(events.data(), O_NONBLOCK) != 0)
    throw std::system_error(errno, std::generic_category());
  shared_ = new (memory) Shared;
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category());
  if (pid_ == 0) {
    for (const int fd : {STDIN_FILENO, orders[1], events[0]}) close(fd);
    if (!cgroups::write_setting(leaf + "/cgroup.procs", "0")) std::_Exit(1);
    serve(orders[0], events[1]);
  }
  close(orders[0]);
  close(events[1]);
  orders_ = orders[1];
  events_ = events[0];
}

Burner::~Burner() {
  end();
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Burner::serve(int orders, int events) const {
  for (char order = 0; read(orders, &order, 1) == 1;) {
    // With a whole tick ahead of it, it runs into the deepest debt.
    await_tick();
    signal_on(events);
    while (shared_->stage == Stage::kReady && !is_hung_up(orders)) draw_on_quota();
    while (shared_->stage == Stage::kBurning && !is_hung_up(orders)) burn(events);
  }
  quota_.lift();
  std::_Exit(0);
}

// Until the next tick it makes no call, and so runs into a debt that the next renewals go to pay.
void Burner::burn(int events) const {
  const Clock::time_point began = Clock::now();
  draw_on_quota();
  for (Clock::time_point last = began; last - began < kJump;) {
    const Clock::time_point now = Clock::now();
    if (now - last > kJump) return signal_on(events);
    if (last == began) ++shared_->wins;
    last = now;
  }
}

bool Burner::await_event(milliseconds limit) const {
  pollfd event{events_, POLLIN, 0};
  poll(&event, 1, static_cast<int>(limit.count()));
  for (std::array<char, 64> bytes{}; read(events_, bytes.data(), bytes.size()) > 0;) continue;
  return (event.revents & POLLHUP) == 0;
}

bool Burner::see_that_it_wins() {
  for (int tries = 0; tries < kTries; ++tries) {
    std::this_thread::sleep_for(kWinTime);
    if (shared_->wins != wins_seen_) break;
    if (!quota_.impose()) return false;
  }
  std::this_thread::sleep_for(kWinTime);
  wins_seen_ = shared_->wins;
  return await_event({});
}

bool Burner::begin() {
  await_event({});
  shared_->stage = Stage::kReady;
  signal_on(orders_);
  // It must already be running as the quota is imposed.
  if (!await_event(kStartTime) || !quota_.impose()) return false;
  wins_seen_ = shared_->wins;
  shared_->stage = Stage::kBurning;
  return see_that_it_wins();
}

void Burner::end() {
  shared_->stage = Stage::kResting;
  quota_.lift();
}

bool Burner::handle_event() {
  return await_event({}) && (shared_->stage == Stage::kResting || see_that_it_wins());
}

}  // namespace iogate::brake

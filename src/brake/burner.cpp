#include "brake/burner.hpp"

#include <sys/mman.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#include "common/service/pause_limits.hpp"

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

/// One call that works for longer than all the renewals of a pause allow. Since Linux 6.18 a thread
/// is stopped only as it leaves the kernel, so the whole of it becomes the group's debt.
class LongCall {
 public:
  LongCall() {
    (void)std::signal(SIGALRM, [](int) {});
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, nullptr);
  }

  bool is_ready() const { return source_ >= 0; }
  void make() const {
    // A timer of CPU time would not end the call: the kernel looks at those only on the way out.
    const itimerval timer{{}, {0, kMicroseconds}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    (void)!readv(source_, parts_.data(), static_cast<int>(parts_.size()));
  }

 private:
  static constexpr auto kMicroseconds =
      static_cast<suseconds_t>(1000 * (service::kLongestPause.count() + 3));

  int source_ = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
  std::vector<char> bytes_ = std::vector<char>(16 << 10);
  std::vector<iovec> parts_ = std::vector<iovec>(IOV_MAX, {bytes_.data(), bytes_.size()});
};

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
    serve(leaf, orders[0], events[1]);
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

void Burner::serve(const std::string& leaf, int orders, int events) const {
  const LongCall long_call;
  if (!long_call.is_ready() || !cgroups::write_setting(leaf + "/cgroup.procs", "0")) std::_Exit(1);
  for (char order = 0; read(orders, &order, 1) == 1;) {
    // An older kernel stops it at the next tick, so it wants a whole one ahead of it.
    await_tick();
    signal_on(events);
    while (shared_->stage == Stage::kReady && !is_hung_up(orders)) draw_on_quota();
    while (shared_->stage == Stage::kBurning && !is_hung_up(orders)) {
      const Clock::time_point began = Clock::now();
      draw_on_quota();
      if (Clock::now() - began <= kJump) {
        ++shared_->wins;
        long_call.make();
      }
      signal_on(events);
    }
  }
  quota_.lift();
  std::_Exit(0);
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

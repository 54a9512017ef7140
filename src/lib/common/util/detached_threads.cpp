#include "common/util/detached_threads.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "common/util/error.hpp"
#include "common/util/file.hpp"

namespace iogate {

struct DetachedThreads::Shared {
  Descriptor results{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<int> running = 0;
};

DetachedThreads::DetachedThreads() : shared_(std::make_shared<Shared>()) {
  if (shared_->results.get() < 0) throw Error("cannot make an eventfd: {}", errno_text());
}

void DetachedThreads::start(std::function<void()> task) const {
  std::thread thread([threads = *this, task = std::move(task)]() mutable {
    task();
    task = nullptr;
    --threads.shared_->running;
    threads.notify();
  });
  ++shared_->running;
  thread.detach();
}

void DetachedThreads::wait_until_idle(Seconds limit) const {
  const Time deadline = steady_now() + limit;
  while (shared_->running > 0 && steady_now() < deadline) wait_for_result(deadline - steady_now());
}

void DetachedThreads::notify() const { eventfd_write(shared_->results.get(), 1); }

bool DetachedThreads::wait_for_result(Seconds limit, int other_fd) const {
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(std::max(limit, Seconds(0)));
  std::array<pollfd, 2> ready{{{shared_->results.get(), POLLIN, 0}, {other_fd, POLLIN, 0}}};
  poll(ready.data(), ready.size(), static_cast<int>(timeout.count()));
  eventfd_t count = 0;
  return eventfd_read(shared_->results.get(), &count) == 0;
}

}  // namespace iogate

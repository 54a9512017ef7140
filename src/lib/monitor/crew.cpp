#include "monitor/crew.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "util/error.hpp"
#include "util/file.hpp"

namespace iogate {

struct Crew::Shared {
  Descriptor news{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<int> running = 0;
};

Crew::Crew() : shared_(std::make_shared<Shared>()) {
  if (shared_->news.get() < 0) throw Error("cannot make an eventfd: {}", errno_text());
}

void Crew::start(std::function<void()> task) const {
  std::thread thread([crew = *this, task = std::move(task)]() mutable {
    task();
    task = nullptr;
    --crew.shared_->running;
    crew.announce();
  });
  ++shared_->running;
  thread.detach();
}

void Crew::wait_until_idle(Seconds limit) const {
  const Time deadline = steady_now() + limit;
  while (shared_->running > 0 && steady_now() < deadline) wait_for_news(deadline - steady_now());
}

void Crew::announce() const { eventfd_write(shared_->news.get(), 1); }

bool Crew::wait_for_news(Seconds limit, int other_fd) const {
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(std::max(limit, Seconds(0)));
  std::array<pollfd, 2> ready{{{shared_->news.get(), POLLIN, 0}, {other_fd, POLLIN, 0}}};
  poll(ready.data(), ready.size(), static_cast<int>(timeout.count()));
  eventfd_t count = 0;
  return eventfd_read(shared_->news.get(), &count) == 0;
}

}  // namespace iogate

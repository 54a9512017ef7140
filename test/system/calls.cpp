// Waits in each of the calls that a signal or a freeze makes fail, and never tries one again. It
// prints each call that fails. It ends with its standard input, and with status 1 after a failure.

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <thread>

namespace {

constexpr timespec kTimeout{.tv_sec = 2, .tv_nsec = 0};
std::atomic<bool> has_failed = false;

/// `timed_out` is the error with which the call ends when nothing has happened, if it has one.
template <typename Call>
void keep_calling(const char* name, int timed_out, Call call) {
  std::thread([=] {
    while (call() >= 0 || errno == timed_out) continue;
    std::printf("%s: %s\n", name, std::generic_category().message(errno).c_str());
    (void)std::fflush(stdout);
    has_failed = true;
  }).detach();
}

void wait_for_ring() {
  io_uring_params parameters{};
  const long ring = syscall(SYS_io_uring_setup, 1, &parameters);
  if (ring < 0) return (void)std::puts("io_uring is not allowed here");
  keep_calling("io_uring_enter", 0, [=] {
    return syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, nullptr, 0);
  });
}

}  // namespace

int main() {
  keep_calling("epoll_wait", 0, [poller = epoll_create1(0)] {
    epoll_event event{};
    return epoll_wait(poller, &event, 1, 1000 * kTimeout.tv_sec);
  });
  aio_context_t context = 0;
  syscall(SYS_io_setup, 1, &context);
  keep_calling("io_getevents", 0, [=] {
    io_event event{};
    return syscall(SYS_io_getevents, context, 1, 1, &event, &kTimeout);
  });
  wait_for_ring();
  keep_calling("semtimedop", EAGAIN, [semaphore = semget(IPC_PRIVATE, 1, 0600)] {
    sembuf take{.sem_num = 0, .sem_op = -1, .sem_flg = 0};
    return semtimedop(semaphore, &take, 1, &kTimeout);
  });
  std::array<int, 2> sockets{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data());
  const timeval limit{.tv_sec = kTimeout.tv_sec, .tv_usec = 0};
  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  keep_calling("recv", EAGAIN, [=] {
    char byte = 0;
    return recv(sockets[0], &byte, 1, 0);
  });
  keep_calling("sigtimedwait", EAGAIN, [] {
    sigset_t none;
    sigemptyset(&none);
    return sigtimedwait(&none, nullptr, &kTimeout);
  });
  while (std::getchar() != EOF) continue;
  (void)std::fflush(stdout);
  std::_Exit(has_failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

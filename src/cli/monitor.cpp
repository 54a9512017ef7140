#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "cli/command.hpp"
#include "monitor/daemon/config_file.hpp"
#include "monitor/daemon/service.hpp"

namespace iogate {
namespace {

/// A change must be seen twice, so it takes effect within a second.
constexpr Seconds kConfigCheckInterval{0.5};
/// Readings that arrive this close together are published together.
constexpr Seconds kGatherTime{0.02};
/// Time for the sources to end their commands.
constexpr Seconds kShutdownTime{1};

/// Must come before the first thread, which inherits the mask.
int open_signal_queue() {
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  // If a parent ignored it, the exit status of commands would be lost.
  (void)std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  if (fd < 0) throw Error("cannot receive signals: {}", errno_text());
  return fd;
}

std::optional<int> next_signal(const Descriptor& queue) {
  signalfd_siginfo info{};
  if (read(queue.get(), &info, sizeof info) <= 0) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

void reload(ConfigFile& file, Service& service) {
  try {
    service.reconfigure(file.load());
  } catch (const std::exception& error) {
    log_line(fmt::format("keeping the last good configuration: {}", error.what()));
  }
}

void serve(ConfigFile file, const Descriptor& signals, const DetachedThreads& threads) {
  Service service(file.load(), threads);
  Time next_step = steady_now();
  Time next_check = next_step + kConfigCheckInterval;
  for (;;) {
    const Seconds wait =
        std::min(std::min(next_step, next_check) - steady_now(), kExchangeInterval);
    const bool has_result = threads.wait_for_result(wait, signals.get());
    const std::optional<int> signal = next_signal(signals);
    if (signal && signal != SIGHUP) break;
    const bool has_news = service.exchange(steady_now());
    const bool check = steady_now() >= next_check;
    if (check) next_check = steady_now() + kConfigCheckInterval;
    const bool changed = signal || (check && file.changed());
    if (changed) reload(file, service);
    if (has_result || has_news || changed || steady_now() >= next_step) {
      next_step = service.step(steady_now());
      std::this_thread::sleep_for(kGatherTime);
    }
  }
  service.save(steady_now());
}

int run_monitor(const std::optional<std::string>& config_path) {
  const Descriptor signals(open_signal_queue());
  const DetachedThreads threads;
  serve(ConfigFile(config_path), signals, threads);
  threads.wait_until_idle(kShutdownTime);
  log_line("stopped");
  // Static destructors would wait for, or pull the ground from under, a source that is stuck.
  std::quick_exit(0);
}

void define(Command command) {
  static std::optional<std::string> config_path;
  command.option("--config", config_path, "iogate.conf, if it is not beside slurm.conf");
  command.run([] { return run_monitor(config_path); });
}

const Subcommand kMonitor("monitor", "Read the storage's load and publish it for the gate", define);

}  // namespace
}  // namespace iogate

#include "monitor/daemon/mode_watch.hpp"

#include <mutex>
#include <thread>
#include <utility>

#include "common/config/locate.hpp"
#include "common/util/log.hpp"

namespace iogate {
namespace {
constexpr Seconds kInterval{0.25};
}  // namespace

struct ModeWatch::Shared {
  std::mutex mutex;
  /// Empty once the thread is to end.
  std::function<void(Mode)> tell;
};

ModeWatch::ModeWatch(std::function<void(Mode)> tell) : shared_(std::make_shared<Shared>()) {
  shared_->tell = std::move(tell);
  // Nobody waits for it, because slurm.conf can be on a file system that hangs too.
  std::thread([shared = shared_] {
    for (std::optional<Mode> told;; std::this_thread::sleep_for(kInterval)) {
      try {
        const std::optional<Mode> mode = load_site_mode();
        const std::lock_guard lock(shared->mutex);
        if (!shared->tell) return;
        if (mode && std::exchange(told, mode) != mode) shared->tell(*mode);
      } catch (const std::exception& error) {
        log_line(error.what());
      }
    }
  }).detach();
}

ModeWatch::~ModeWatch() {
  const std::lock_guard lock(shared_->mutex);
  shared_->tell = nullptr;
}

}  // namespace iogate

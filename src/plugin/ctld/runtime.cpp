#include "plugin/ctld/runtime.hpp"

#include "plugin/ctld/thread.hpp"

namespace iogate::ctld {

Runtime& Runtime::instance() {
  // Never destroyed, because the threads may still run while the process exits.
  static auto* const runtime = new Runtime;
  return *runtime;
}

void Runtime::attach(Role role) {
  std::unique_lock lock(mutex_);
  roles_.burst_buffer = roles_.burst_buffer || role == Role::kBurstBuffer;
  roles_.select = roles_.select || role == Role::kSelect;
  lock.unlock();
  if (!has_loaded_.exchange(true)) loader.load(SiteLoader::current_source());
}

Roles Runtime::roles() {
  const std::lock_guard lock(mutex_);
  return roles_;
}

void Runtime::activate() {
  conf_read_at_ = slurm_conf.last_update;
  loader.request(SiteLoader::current_source());
  sweeper.restart(roles());
  if (!has_threads_.exchange(true)) start_threads();
}

/// If one cannot be started, the sweeper is not either, and so the gate opens.
void Runtime::start_threads() {
  start_thread("iogate-config", [this] {
    loader.work();
    return true;
  });
  start_thread("iogate-sweep", [this] {
    sweeper.work();
    return true;
  });
}

void Runtime::reconfigured() {
  // Slurm's stamp has whole seconds, so an equal one that is recent may be a second reading.
  if (conf_read_at_ != slurm_conf.last_update || time(nullptr) - conf_read_at_ <= 1) activate();
}

void Runtime::notice_reconfigure() {
  if (conf_read_at_ != slurm_conf.last_update && !(roles().gates() && has_threads_)) activate();
}

}  // namespace iogate::ctld

#include "plugin/ctld/state_dir_thread.hpp"

#include <fmt/format.h>

#include "plugin/ctld/thread.hpp"

namespace iogate::ctld {
namespace {
/// How often the files are looked at. Inotify would miss a change made from another host.
constexpr Seconds kPause{0.1};
/// A loaded file server may take a few seconds.
constexpr Seconds kHang{5};
}  // namespace

std::shared_ptr<StateDirThread> StateDirThread::start(std::shared_ptr<const Site> site,
                                                      RunLog& runs,
                                                      std::function<void()> on_change) {
  auto owned = std::make_shared<StateDirThread>(std::move(site), runs, std::move(on_change));
  start_thread("iogate-files", [weak = std::weak_ptr(owned)] {
    const std::shared_ptr<StateDirThread> self = weak.lock();
    if (!self) return false;
    self->exchange();
    std::this_thread::sleep_for(kPause);
    return true;
  });
  return owned;
}

StateDirThread::StateDirThread(std::shared_ptr<const Site> site, RunLog& runs,
                               std::function<void()> on_change)
    : path_(site->config.state_dir),
      runs_(runs),
      on_change_(std::move(on_change)),
      site_(std::move(site)) {}

void StateDirThread::use(std::shared_ptr<const Site> site) {
  const std::lock_guard lock(mutex_);
  site_ = std::move(site);
}

void StateDirThread::write(std::shared_ptr<const Status> status,
                           std::shared_ptr<const PrivateStatus> private_status) {
  const std::lock_guard lock(mutex_);
  status_ = std::move(status);
  private_status_ = std::move(private_status);
}

void StateDirThread::write(std::vector<Allowance> allowances) {
  const std::lock_guard lock(mutex_);
  allowances_ = std::move(allowances);
}

std::shared_ptr<const std::vector<Delay>> StateDirThread::delays() const {
  const std::lock_guard lock(mutex_);
  return delays_;
}

std::shared_ptr<const Inputs> StateDirThread::inputs() const {
  const std::lock_guard lock(mutex_);
  return inputs_;
}

std::string StateDirThread::problem(Time now) const {
  const std::lock_guard lock(mutex_);
  if (!busy_since_ || now - *busy_since_ < kHang) return problem_;
  return fmt::format("StateDir {} does not answer; no reading or override has arrived for {:.0f} s",
                     path_, (now - *busy_since_).count());
}

void StateDirThread::exchange() {
  std::unique_lock lock(mutex_);
  busy_since_ = steady_now();
  const std::shared_ptr<const Site> site = site_;
  const std::shared_ptr<const Status> status = std::exchange(status_, nullptr);
  const std::shared_ptr<const PrivateStatus> private_status = private_status_;
  const std::optional<std::vector<Allowance>> allowances = std::exchange(allowances_, std::nullopt);
  const bool is_first = inputs_ == nullptr;
  lock.unlock();

  if (std::exchange(site_in_use_, site) != site) files_.forget_versions();
  if (files_.read(site->config) || is_first) {
    auto inputs = std::make_shared<const Inputs>(files_.inputs());
    lock.lock();
    inputs_ = std::move(inputs);
    lock.unlock();
    on_change_();
  }
  if (status) files_.write(site->config, *status, private_status.get());
  if (allowances) files_.write(site->config, *allowances);
  std::vector<Run> runs = steady_now() >= retry_runs_at_ ? runs_.take() : std::vector<Run>();
  if (!runs.empty() && !files_.write(site->config, runs)) {
    runs_.put_back(std::move(runs));
    retry_runs_at_ = steady_now() + site->config.poll_interval;
  }
  const bool has_delays = files_.read_delays(site->config);
  lock.lock();
  delays_ = files_.delays();
  problem_ = files_.problem();
  busy_since_.reset();
  lock.unlock();
  if (has_delays) on_change_();
}

}  // namespace iogate::ctld

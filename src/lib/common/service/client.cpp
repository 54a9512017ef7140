#include "common/service/client.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::service {
namespace {

/// Long enough for a restarted service to work through every step's handshake.
constexpr Seconds kAnswerTime{10};
/// The pause between attempts doubles from the first figure up to the report interval.
constexpr Seconds kFirstPause{0.25};
/// The longest that it gets once the last report waits.
constexpr Seconds kLongestLastPause{2};
/// A rate takes two reports, so a service that has just started is sent two.
constexpr std::size_t kReportsKept = 2;

}  // namespace

SignalsBlocked::SignalsBlocked() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

/// What the caller and the threads share. `mutex` guards all of it, and is never held over a wait.
struct Reporter::Shared {
  struct Service {
    /// An eventfd that wakes the service's thread. It is set before the thread starts.
    Descriptor wake;
    /// These two are null while it is not connected.
    Connection* connection = nullptr;
    std::shared_ptr<const NodeSettings> settings;
    Braking braking;
    std::string problem;
    /// It has confirmed the last report, or an attempt to deliver that has failed.
    bool has_been_tried = false;
  };

  Shared(std::size_t count, Orders given) : orders(std::move(given)), services(count) {}

  bool has_last() const { return !reports.empty() && reports.back().last; }

  void wake_all() const {
    for (const Service& service : services) eventfd_write(service.wake.get(), 1);
  }

  /// It never waits. A service that has left so much unread is connected to again.
  static void send(Connection& connection, const StepUsage& report) {
    try {
      connection.send(report, steady_now());
    } catch (const Error&) {
      connection.hang_up();
    }
  }

  void choose_settings() {
    const auto first = std::ranges::find_if(
        services, [](const Service& service) { return service.settings != nullptr; });
    const Service* chosen = first != services.end() ? &*first : nullptr;
    if (chosen != nullptr && (!settings || *settings != *chosen->settings))
      settings = chosen->settings;
    if (std::exchange(obeyed, chosen) == chosen || !orders.pause) return;
    orders.pause({});
    orders.braking(chosen != nullptr ? chosen->braking : Braking{});
  }

  void stop() {
    const std::lock_guard lock(mutex);
    stopping = true;
    wake_all();
  }

  const Orders orders;
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Service> services;
  /// The one whose settings count.
  const Service* obeyed = nullptr;
  std::shared_ptr<const NodeSettings> settings;
  /// The latest reports, oldest first.
  std::deque<StepUsage> reports;
  bool confirmed = false;
  bool stopping = false;
};

/// The thread that talks to one service.
class Reporter::Link {
 public:
  Link(std::shared_ptr<Shared> shared, std::size_t index, Address address, Trust trust)
      : shared_(std::move(shared)),
        service_(shared_->services[index]),
        address_(std::move(address)),
        trust_(std::move(trust)),
        random_(std::chrono::steady_clock::now().time_since_epoch().count()) {}

  void operator()() noexcept {
    try {
      while (!attempt()) pause();
    } catch (const std::exception&) {
      // Memory has run out. The step goes unreported, and slurmstepd must not suffer for it.
    }
    const std::lock_guard lock(shared_->mutex);
    service_.connection = nullptr;
  }

 private:
  /// True when there is nothing more to do.
  bool attempt() {
    std::unique_lock lock(shared_->mutex);
    if (shared_->stopping) return true;
    const bool has_last = shared_->has_last();
    lock.unlock();
    try {
      converse();
      return true;
    } catch (const Error& error) {
      lock.lock();
      service_.problem = fmt::format("{}: {}", to_string(address_), error.what());
      service_.connection = nullptr;
      connection_.reset();
      service_.settings.reset();
      service_.braking = {};
      service_.has_been_tried = has_last;
      shared_->choose_settings();
      shared_->changed.notify_all();
      return has_last && shared_->confirmed;
    }
  }

  /// The last report cuts it short for its first attempt.
  void pause() {
    // Chance spreads out the steps that lost their service in the same instant.
    const Time until = steady_now() + pause_ * std::uniform_real_distribution(0.5, 1.0)(random_);
    for (bool woken = true; woken; woken = wait_until_ready(service_.wake.get(), POLLIN, until)) {
      clear_wake();
      const std::lock_guard lock(shared_->mutex);
      if (shared_->has_last()) longest_pause_ = kLongestLastPause;
      if (shared_->stopping || (shared_->has_last() && !service_.has_been_tried)) break;
    }
    pause_ = std::min(2 * pause_, longest_pause_);
  }

  void clear_wake() const {
    eventfd_t ignored = 0;
    eventfd_read(service_.wake.get(), &ignored);
  }

  /// The caller's thread sends later reports, since waking this one would cost as much again.
  void converse() {
    connection_ =
        std::make_unique<Connection>(address_, trust_, kPurposeReport, steady_now() + kAnswerTime);
    std::unique_lock lock(shared_->mutex);
    service_.connection = connection_.get();
    for (const StepUsage& report : shared_->reports) Shared::send(*connection_, report);
    while (!shared_->stopping) {
      lock.unlock();
      const std::optional<Message> message = connection_->receive(Time::max(), service_.wake.get());
      if (message && !handle(*message)) return;
      if (!message) clear_wake();
      lock.lock();
    }
  }

  /// False once the last report is confirmed.
  bool handle(const Message& message) {
    const std::lock_guard lock(shared_->mutex);
    if (const auto* settings = std::get_if<NodeSettings>(&message)) {
      service_.settings = std::make_shared<const NodeSettings>(*settings);
      shared_->choose_settings();
      shared_->changed.notify_all();
      pause_ = kFirstPause;
      longest_pause_ = std::max(settings->interval, kFirstPause);
    }
    const bool obeys = shared_->obeyed == &service_ && shared_->orders.pause;
    if (const auto* braking = std::get_if<Braking>(&message)) {
      service_.braking = *braking;
      if (obeys) shared_->orders.braking(*braking);
    }
    if (const auto* order = std::get_if<Pause>(&message); order != nullptr && obeys)
      shared_->orders.pause(*order);
    if (const auto* notice = std::get_if<Notice>(&message); notice != nullptr && obeys)
      shared_->orders.notice(*notice);
    if (!std::holds_alternative<Received>(message)) return true;
    service_.has_been_tried = shared_->confirmed = true;
    shared_->changed.notify_all();
    return false;
  }

  std::shared_ptr<Shared> shared_;
  Shared::Service& service_;
  Address address_;
  Trust trust_;
  std::unique_ptr<Connection> connection_;
  std::minstd_rand random_;
  Seconds pause_ = kFirstPause;
  Seconds longest_pause_ = NodeSettings().interval;
};

Reporter::Reporter(const std::vector<Address>& addresses, const Trust& trust, Orders orders)
    : shared_(std::make_shared<Shared>(addresses.size(), std::move(orders))) {
  for (Shared::Service& service : shared_->services) {
    service.wake.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (service.wake.get() < 0) throw Error("cannot report: {}", errno_text());
  }
  const SignalsBlocked blocked;
  try {
    for (std::size_t index = 0; index < addresses.size(); ++index) {
      std::thread(Link(shared_, index, addresses[index], trust)).detach();
    }
  } catch (const std::exception& error) {
    shared_->stop();
    throw Error("cannot report: {}", error.what());
  }
}

Reporter::~Reporter() { shared_->stop(); }

std::shared_ptr<const NodeSettings> Reporter::settings() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->settings;
}

void Reporter::await_settings(Seconds limit) const {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait_for(lock, limit, [this] { return shared_->settings != nullptr; });
}

void Reporter::report(const StepUsage& usage) {
  const std::lock_guard lock(shared_->mutex);
  shared_->reports.push_back(usage);
  if (shared_->reports.size() > kReportsKept) shared_->reports.pop_front();
  for (const Shared::Service& service : shared_->services) {
    if (service.connection != nullptr) Shared::send(*service.connection, usage);
  }
  if (usage.last) shared_->wake_all();
}

bool Reporter::flush(Seconds limit) {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait_for(lock, limit, [this] {
    return shared_->confirmed &&
           std::ranges::all_of(shared_->services, &Shared::Service::has_been_tried);
  });
  return shared_->confirmed;
}

std::string Reporter::problem() const {
  const std::lock_guard lock(shared_->mutex);
  std::vector<std::string> problems;
  for (const Shared::Service& service : shared_->services) {
    if (service.settings) return "";
    if (!service.problem.empty()) problems.push_back(service.problem);
  }
  return join(problems, "; ");
}

}  // namespace iogate::service

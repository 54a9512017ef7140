#include "tools/transfer/slot_holder.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <random>

#include "common/util/error.hpp"
#include "tools/transfer/command_watch.hpp"
#include "tools/transfer/locations.hpp"
#include "tools/transfer/lone_wait.hpp"
#include "tools/transfer/outage.hpp"

namespace iogate::transfer {
namespace {

using service::Connection;
using service::Progress;
using service::wait_until_ready;

/// How often the holder asks the service, which answers each time.
constexpr Seconds kAskInterval{5};
/// Short, so that a backup is soon asked. It doubles with each failure, in case the service is only
/// slow.
constexpr Seconds kFirstAnswerTime{1.25};
constexpr Seconds kLongestAnswerTime{5};
/// Under the time for which a restarted service keeps its slots for their holders.
constexpr Seconds kRetryPause{0.8};

class Holder {
 public:
  Holder(service::Transfer request, const Client& client)
      : request_(std::move(request)), client_(client), random_(std::random_device()()) {}

  void run(const service::ServiceLocation& service) {
    look_up(request_.locations, client_.folder);
    for (;; answer_time_ = std::min(2 * answer_time_, kLongestAnswerTime)) {
      std::string failure;
      for (const Address& address : service.addresses) {
        try {
          if (has_ended()) return;
          Connection connection(address, service.trust, service::kPurposeTransfer,
                                within_wait(steady_now() + answer_time_));
          return converse(connection);
        } catch (const Error& error) {
          if (failure.empty()) failure = fmt::format("{}: {}", to_string(address), error.what());
        }
      }
      wait_alone("no job service: " + failure);
    }
  }

 private:
  static bool is_readable(int fd) { return wait_until_ready(fd, POLLIN, Time()); }

  bool has_begun() const { return request_.progress != Progress::kNotBegun; }

  void begin() {
    if (has_begun()) return;
    request_.progress = Progress::kBusy;
    judge_.emplace(steady_now());
    sample_at_ = steady_now() + judge_->next_gap(steady_now());
    lone_wait_.reset();
  }

  bool has_ended() {
    if (is_readable(client_.channel)) begin();
    return is_readable(client_.ended);
  }

  void tell(News news, const std::string& text) const {
    const std::string packet = static_cast<char>(news) + text;
    send(client_.channel, packet.data(), packet.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  Time within_wait(Time time) const {
    return lone_wait_ ? std::min(time, lone_wait_->ends_at()) : time;
  }

  /// Until it is time to try the service again.
  void wait_alone(const std::string& reason) {
    request_.unseen_wait = Seconds(0);
    if (!has_begun() && !lone_wait_)
      lone_wait_.emplace(client_.pid, request_.job, served_at_, has_been_served_, random_);
    if (lone_wait_) {
      const bool is_over = lone_wait_->is_over();
      tell(is_over ? News::kGranted : News::kWaiting, reason);
      if (is_over) begin();
    }
    // Chance spreads out the holders that lost their service in the same instant.
    const Seconds pause = kRetryPause * std::uniform_real_distribution(0.3, 1.0)(random_);
    wait_until_ready(client_.ended, POLLIN, within_wait(steady_now() + pause));
  }

  /// Returns when the client has ended.
  void converse(Connection& connection) {
    Time ask_at = steady_now();
    bool is_answered = true;
    if (lone_wait_) request_.unseen_wait = lone_wait_->untold();
    for (Progress known = request_.progress; !has_ended();) {
      if (steady_now() >= sample_at_) {
        request_.progress = judge_.value().observe(watch_.sample(client_.pid), steady_now());
        sample_at_ = steady_now() + judge_.value().next_gap(steady_now());
      }
      if (steady_now() >= ask_at || request_.progress != known) {
        if (!is_answered && steady_now() >= ask_at) throw Error("no answer in time");
        connection.send(request_, steady_now() + kAskInterval);
        ask_at = steady_now() + kAskInterval;
        is_answered = false;
        known = request_.progress;
      }
      const std::optional<service::Message> message = connection.receive(
          within_wait(std::min(ask_at, sample_at_)), has_begun() ? client_.ended : client_.channel);
      if (!message && lone_wait_ && steady_now() >= lone_wait_->ends_at())
        throw Error("no answer in time");
      if (!message) continue;
      if (const auto* notice = std::get_if<service::Notice>(&*message))
        tell(News::kNotice, notice->text);
      const auto* turn = std::get_if<service::Turn>(&*message);
      if (turn == nullptr) continue;
      is_answered = true;
      take(*turn);
      // The service knows of a start that it has granted.
      if (known == Progress::kNotBegun && turn->granted) known = request_.progress;
    }
  }

  void take(const service::Turn& turn) {
    answer_time_ = kFirstAnswerTime;
    served_at_ = steady_now();
    request_.unseen_wait.reset();
    if (!std::exchange(has_been_served_, true) || lone_wait_) forget_outage();
    lone_wait_.reset();
    if (has_begun()) return;
    tell(turn.granted ? News::kGranted : News::kWaiting, turn.reason);
    if (turn.granted) begin();
  }

  service::Transfer request_;
  Client client_;
  std::minstd_rand random_;
  Seconds answer_time_ = kFirstAnswerTime;

  /// When the service last answered, or else when the transfer first asked.
  Time served_at_ = steady_now();
  bool has_been_served_ = false;
  std::optional<LoneWait> lone_wait_;

  // Once the command has begun.
  CommandWatch watch_;
  std::optional<ProgressJudge> judge_;
  Time sample_at_ = Time::max();
};

}  // namespace

void hold_slots(const service::ServiceLocation& service, service::Transfer request,
                const Client& client) {
  Holder(std::move(request), client).run(service);
}

}  // namespace iogate::transfer

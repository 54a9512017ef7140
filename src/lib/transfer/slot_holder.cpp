#include "transfer/slot_holder.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <random>

#include "proc/processes.hpp"
#include "proc/sockets.hpp"
#include "util/error.hpp"

namespace iogate::transfer {
namespace {

using service::Connection;
using service::wait_until_ready;

/// Short, so that a backup is asked before the command gives up. It doubles with each failure, in
/// case the service is only slow.
constexpr Seconds kFirstAnswerTime{1.25};
constexpr Seconds kLongestAnswerTime{10};
/// Under the time for which a restarted service keeps its slots for their holders.
constexpr Seconds kRetryPause{0.8};

/// Adds up what a command and its children move, through files, pipes and TCP.
class ByteCounter {
 public:
  double read(pid_t command) {
    double bytes = 0;
    std::set<ino_t> inodes;
    for (const node::Process& process : processes_.read({command})) {
      bytes += process.counters.read + process.counters.written + process.counters.fetched;
      for (const auto& [fd, inode] : process.sockets) inodes.insert(inode);
    }
    for (const auto& [inode, socket] : sockets_.read(inodes)) {
      bytes += socket.state.received + socket.state.written;
    }
    // A connection that closes takes its counts with it, which shows that it had some too.
    return total_ += std::abs(bytes - std::exchange(last_, bytes));
  }

 private:
  node::ProcessTree processes_;
  node::SocketReader sockets_;
  double last_ = 0;
  double total_ = 0;
};

class Holder {
 public:
  Holder(service::Transfer request, const Client& client)
      : request_(std::move(request)), client_(client), random_(client.pid) {}

  void run(const service::ServiceLocation& service) {
    for (;; answer_time_ = std::min(2 * answer_time_, kLongestAnswerTime)) {
      for (const Address& address : service.addresses) {
        try {
          if (has_ended()) return;
          Connection connection(address, service.trust, service::kPurposeTransfer,
                                steady_now() + answer_time_);
          return converse(connection);
        } catch (const Error& error) {
          tell(News::kFailed, fmt::format("{}: {}", to_string(address), error.what()));
        }
      }
      // Chance spreads out the holders that lost their service in the same instant.
      const Seconds pause = kRetryPause * std::uniform_real_distribution(0.3, 1.0)(random_);
      wait_until_ready(client_.ended, POLLIN, steady_now() + pause);
    }
  }

 private:
  static bool is_readable(int fd) { return wait_until_ready(fd, POLLIN, Time()); }

  bool has_ended() {
    request_.is_running = request_.is_running || is_readable(client_.channel);
    return is_readable(client_.ended);
  }

  void tell(News news, const std::string& reason) const {
    const std::string packet = static_cast<char>(news) + reason;
    send(client_.channel, packet.data(), packet.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  /// Returns when the client has ended.
  void converse(Connection& connection) {
    Time ask_at = steady_now();
    bool is_answered = true;
    bool is_counted = false;
    while (!has_ended()) {
      if (steady_now() >= ask_at || (request_.is_running && !is_counted)) {
        if (!is_answered && steady_now() >= ask_at) throw Error("no answer in time");
        if (is_counted) request_.bytes = bytes_.read(client_.pid);
        connection.send(request_, steady_now() + kAskInterval);
        ask_at = steady_now() + kAskInterval;
        is_answered = false;
        is_counted = request_.is_running;
      }
      const std::optional<service::Message> message =
          connection.receive(ask_at, request_.is_running ? client_.ended : client_.channel);
      const auto* turn = message ? std::get_if<service::Turn>(&*message) : nullptr;
      if (turn == nullptr) continue;
      is_answered = true;
      answer_time_ = kFirstAnswerTime;
      tell(turn->granted ? News::kGranted : News::kWaiting, turn->reason);
      if (turn->granted && !turn->reason.empty()) return;
      if (turn->granted) is_counted = request_.is_running = true;
    }
  }

  service::Transfer request_;
  Client client_;
  std::minstd_rand random_;
  ByteCounter bytes_;
  Seconds answer_time_ = kFirstAnswerTime;
};

}  // namespace

void hold_slots(const service::ServiceLocation& service, service::Transfer request,
                const Client& client) {
  Holder(std::move(request), client).run(service);
}

}  // namespace iogate::transfer

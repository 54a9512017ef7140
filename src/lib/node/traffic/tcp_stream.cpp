#include "node/traffic/tcp_stream.hpp"

#include <algorithm>

namespace iogate::traffic {
namespace {

/// A server that stalls in the middle of an answer looks exactly like one that has finished it. A
/// client that still expects something is given this long, which is half of XRootD's own patience.
constexpr Seconds kLongestStall{30};
/// After this long, what was sent last was probably no request.
constexpr Seconds kLongestAnswer{600};
/// A client that holds back a server's data must take some of it this often. Rate limits such as
/// curl's sleep for seconds between two reads.
constexpr Seconds kLongestHoldBack{10};
/// TCP's own limit. Whatever comes later is a keep-alive probe.
constexpr Seconds kLongestAckDelay{0.5};
/// Heartbeats and status replies are smaller than this.
constexpr double kDataBytes = 512;

/// Storage protocols are request and answer, so the side that spoke last is the one that waits.
bool is_unanswered(const TcpState& state) {
  // The SYN counts as one byte.
  if (state.written <= 1) return false;
  if (state.received == 0 || state.since_sent < state.since_received) return true;
  // On a fast network an answer and the next request fall in one tick. A server that has nothing
  // to say to that request acknowledges it a little later, in a packet of its own.
  const Seconds delay = state.since_received - state.since_confirmed;
  return state.since_sent == state.since_received && delay > Seconds(0) && delay < kLongestAckDelay;
}

}  // namespace

Activity TcpStream::observe(const Interval& interval, const TcpState& state, const Client& client) {
  const double read =
      std::max((state.received - state.unread) - (last_.received - last_.unread), 0.0);
  const double written = std::max(state.written - last_.written, 0.0);
  const double bytes = read + written;
  if (read > 0) last_read_ = interval.end;
  pace_.observe(interval, bytes, interval.end - std::min(state.since_received, state.since_sent));
  follow_transfer(state);
  last_ = state;

  if (is_waiting(state, client)) return {read, written, 1, true};
  const bool held_back = state.unread >= kBulkBytes && interval.end - last_read_ < kLongestHoldBack;
  const bool steady = pace_.steady(interval.end) && (bytes > 0 || !client.moved_on);
  const double share = held_back || steady ? steady_share(interval, bytes, client.cpu) : 0;
  const double by_rate = bytes >= kBulkBytes ? std::min(interval.streams_for(bytes), 1.0) : 0;
  return {read, written, std::max(share, by_rate), false};
}

void TcpStream::follow_transfer(const TcpState& state) {
  const double sent = state.written - last_.written;
  const double bytes = sent + state.received - last_.received;
  if (bytes <= 0) return;
  if (sent <= 0 && !is_unanswered(last_)) {
    // Nothing asked for these bytes, so they continue an earlier answer.
    in_transfer_ = in_transfer_ || bytes >= kDataBytes;
  } else {
    in_transfer_ = bytes >= kDataBytes && state.received + state.written >= kBulkBytes;
  }
}

bool TcpStream::is_waiting(const TcpState& state, const Client& client) const {
  if (state.connecting || (state.unconfirmed > 0 && !state.peer_closed)) return true;
  if (state.peer_closed || state.unread > 0) return false;
  if (is_unanswered(state) && (client.blocked_on_it || client.listening)) {
    return state.since_sent < kLongestAnswer;
  }
  if (!in_transfer_ || state.since_received >= kLongestStall) return false;
  return client.blocked_on_it || (client.expecting && !client.moved_on);
}

}  // namespace iogate::traffic

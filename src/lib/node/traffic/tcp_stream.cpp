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

Activity TcpStream::observe(Time now, Seconds length, const TcpState& state, const Client& client) {
  Activity activity;
  activity.read_bytes =
      std::max((state.received - state.unread) - (last_.received - last_.unread), 0.0);
  activity.written_bytes = std::max(state.written - last_.written, 0.0);
  const double bytes = activity.read_bytes + activity.written_bytes;
  // In an exchange one side is brief, and takes one packet.
  const auto exchanges = [](const TcpState& of) {
    return std::min(of.packets_sent, of.packets_received);
  };
  activity.requests = std::max(exchanges(state) - exchanges(last_), 0.0);
  if (bytes > 0) is_metadata_ = bytes < kDataBytes * activity.requests;
  // A server that has stopped before any data has been seen may owe either kind of answer.
  activity.is_metadata = is_metadata_ && (activity.requests > 0 || has_carried_bulk());
  if (activity.read_bytes > 0) last_read_ = now;
  follow_transfer(state);
  last_ = state;

  const Seconds transfer(bytes / kStreamRate);
  if (bytes >= kBulkBytes) activity.streams = std::min(transfer / length, 1.0);
  if (is_waiting(state, client)) {
    activity.streams = 1;
  } else if (state.unread >= kBulkBytes && now - last_read_ < kLongestHoldBack) {
    // The server is in the middle of an answer. That counts, except as far as the client computes.
    const double share =
        client.runnable ? transfer / (transfer + client.computed + Seconds(1e-9)) : 1;
    activity.streams = std::max(activity.streams, share);
  }
  return activity;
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
  // A peer may take its time to confirm a few bytes, such as a line of a log.
  const bool is_backed_up = state.unconfirmed >= kBulkBytes ||
                            (state.unconfirmed > 0 &&
                             std::min(state.since_sent, state.since_confirmed) > kLongestAckDelay);
  if (state.connecting || (is_backed_up && !state.peer_closed)) return true;
  if (state.peer_closed || state.unread > 0) return false;
  if (is_unanswered(state) && (client.blocked_on_it || client.listening)) {
    return state.since_sent < kLongestAnswer;
  }
  if (!in_transfer_ || state.since_received >= kLongestStall) return false;
  return client.blocked_on_it || (client.expecting && !client.moved_on);
}

}  // namespace iogate::traffic

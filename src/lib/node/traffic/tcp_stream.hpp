#pragma once

// Judges from a TCP connection's state whether a request on it is open.

#include "common/util/time.hpp"

namespace iogate::traffic {

/// Fewer bytes than this, in a queue or on a whole connection, are chatter and not a transfer.
inline constexpr double kBulkBytes = 16 << 10;
/// The bytes a second of a stream that is busy while no thread waits for it, as in read-ahead.
inline constexpr double kStreamRate = 200e6;

/// What the kernel tells of a TCP connection.
struct TcpState {
  bool connecting = false;
  /// The peer will send no more.
  bool peer_closed = false;
  /// Bytes since it opened: those that arrived, and those that the peer has confirmed.
  double received = 0;
  double written = 0;
  /// Those that carried data.
  double packets_received = 0;
  double packets_sent = 0;
  /// The bytes in its two queues.
  double unread = 0;
  double unconfirmed = 0;
  /// Since data last went each way, to the kernel's tick.
  Seconds since_received{0};
  Seconds since_sent{0};
  /// Since the peer last acknowledged anything.
  Seconds since_confirmed{0};
};

/// What the processes that hold a connection are doing at a sample.
struct Client {
  /// A thread could run at the sample.
  bool runnable = false;
  /// Their CPU time during the interval.
  Seconds computed{0};
  /// A thread sleeps in a call on this very connection.
  bool blocked_on_it = false;
  /// A thread sleeps until any of several descriptors is ready.
  bool listening = false;
  /// A process has nothing to do until an event comes, as opposed to sleeping for a set time or
  /// waiting for a child or a pipe.
  bool expecting = false;
  /// It has sent something on another connection since this one last carried anything.
  bool moved_on = false;
};

/// What a connection did in one interval.
struct Activity {
  double read_bytes = 0;
  double written_bytes = 0;
  double requests = 0;
  /// The part of the interval in which a request was open.
  double streams = 0;
  /// Its requests and answers were too small to carry data.
  bool is_metadata = false;
};

/// Follows one connection from sample to sample, and judges whether it is in use.
class TcpStream {
 public:
  Activity observe(Time now, Seconds length, const TcpState& state, const Client& client);
  bool has_carried_bulk() const { return last_.received + last_.written >= kBulkBytes; }

 private:
  void follow_transfer(const TcpState& state);
  bool is_waiting(const TcpState& state, const Client& client) const;

  TcpState last_;
  Time last_read_;
  bool is_metadata_ = false;
  /// The latest exchange was data, so there may be more of it to come.
  bool in_transfer_ = false;
};

}  // namespace iogate::traffic

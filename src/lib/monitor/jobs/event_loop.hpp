#pragma once

// The job service's sockets and threads. Only event_loop.cpp sees Asio, which is slow to compile.

#include <functional>
#include <memory>
#include <string>

#include "common/service/messages.hpp"

namespace iogate::service {

/// Encoded frames, which many connections may send at once.
using Frames = std::shared_ptr<const std::string>;

/// The service's end of one connection. For the loop's thread only.
class Channel {
 public:
  virtual ~Channel() = default;

  /// It never waits. A client that lets answers pile up is cut off.
  virtual void send(Frames frames) = 0;
  /// Sends a Refusal if that needs no wait, and closes.
  virtual void refuse(const std::string& reason) = 0;
  /// The numeric address and port that the client has reached.
  virtual std::string local_endpoint() const = 0;

  /// The longest message that the client may send.
  std::size_t limit = kMaxRequestBytes;
  /// The connection is closed soon after this.
  Time deadline = Time::max();
};

/// Serves one connection. It is destroyed soon after that has closed, and never during a call.
class Session {
 public:
  virtual ~Session() = default;
  /// An exception refuses the client with its message.
  virtual void receive(Message message) = 0;
};

/// One thread for all sockets, and a few for calls that block.
class EventLoop {
 public:
  /// Called on the loop's thread.
  struct Handlers {
    /// Whether to take a new connection now. If not, it waits in the kernel's queue.
    std::function<bool()> make_room;
    /// The channel outlives the session.
    std::function<std::shared_ptr<Session>(Channel&)> open;
    std::function<void(const std::string& reason)> refused;
    /// Once a second.
    std::function<void()> tick;
    /// See wake_at().
    std::function<void()> wake;
  };

  /// Each has threads of its own, so a disk that hangs delays no handshake.
  enum class Lane { kNetwork, kDisk };

  explicit EventLoop(Handlers handlers);
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  /// Runs the task on the loop's thread. Any thread may call.
  void post(std::function<void()> task);
  /// Runs `work` on a thread that nobody waits for, so it must own all that it touches, and must
  /// not throw. What it returns runs on the loop's thread, unless the loop has stopped.
  void offload(std::function<std::function<void()>()> work, Lane lane = Lane::kNetwork);
  /// Takes over a listening socket. For the loop's thread only.
  void accept_on(int listener);
  /// Has `wake` called once, at that time or an earlier one that is still due. For the loop's
  /// thread only.
  void wake_at(Time time);
  /// Closes every socket and destroys every session. No handler is called after it.
  void stop();

 private:
  class Socket;
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace iogate::service

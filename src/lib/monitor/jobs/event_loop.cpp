#include "monitor/jobs/event_loop.hpp"

#include <netinet/tcp.h>

#include <array>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#include <list>
#include <thread>

#include "common/service/credential.hpp"
#include "common/util/error.hpp"
#include "common/util/log.hpp"

namespace iogate::service {
namespace {

using asio::ip::tcp;

/// munged has two threads by default, and slurmctld needs them too.
constexpr int kWorkers = 2;
/// No client that reads its answers has more than a few outstanding.
constexpr std::size_t kMostUnsent = 16;
/// How long new connections wait while there is no room, or no descriptor.
constexpr std::chrono::milliseconds kAcceptPause{20};

using WorkGuard = asio::executor_work_guard<asio::io_context::executor_type>;

void start_worker(const std::shared_ptr<asio::io_context>& queue) {
  std::thread([queue] {
    const WorkGuard guard(queue->get_executor());
    queue->run();
  }).detach();
}

struct Listener {
  Listener(asio::io_context& context, int fd) : socket(context, fd), pause(context) {}

  asio::posix::stream_descriptor socket;
  asio::steady_timer pause;
};

}  // namespace

class EventLoop::State {
 public:
  explicit State(Handlers given);

  void accept(Listener& listener);
  void wake_at(Time time);
  void stop();

  const Handlers handlers;
  /// The workers share the contexts, since a worker may be stuck for longer than the loop lives.
  const std::shared_ptr<asio::io_context> context = std::make_shared<asio::io_context>();
  const std::shared_ptr<asio::io_context> work = std::make_shared<asio::io_context>();
  const std::shared_ptr<asio::io_context> disk_work = std::make_shared<asio::io_context>();
  std::list<Listener> listeners;
  std::list<std::shared_ptr<Socket>> sockets;
  /// Every socket reads into this, so that an idle one holds no buffer.
  std::array<char, 16384> block{};

 private:
  void run();
  void tick();
  /// False if the listener should rest.
  bool accept_one(Listener& listener);

  asio::steady_timer timer_{*context};
  asio::steady_timer alarm_{*context};
  Time alarm_at_ = Time::max();
  std::thread thread_;
};

class EventLoop::Socket final : public Channel, public std::enable_shared_from_this<Socket> {
 public:
  Socket(State& loop, tcp::socket socket) : loop_(loop), socket_(std::move(socket)) {}

  void start() {
    place_ = loop_.sockets.insert(loop_.sockets.end(), shared_from_this());
    serve([this] { session_ = loop_.handlers.open(*this); });
    await_input();
  }

  void send(Frames frames) override {
    if (!socket_.is_open()) return;
    if (unsent_.size() == kMostUnsent) return refuse("the client does not read its answers");
    unsent_.push_back(std::move(frames));
    if (unsent_.size() == 1) write();
  }

  void refuse(const std::string& reason) override {
    if (!socket_.is_open()) return;
    loop_.handlers.refused(reason);
    std::error_code ignored;
    // In the middle of another frame it would be garbage.
    if (unsent_.empty()) socket_.send(asio::buffer(encode_frame(Refusal{reason})), 0, ignored);
    close();
  }

  std::string local_endpoint() const override {
    return endpoint_text(*socket_.local_endpoint().data());
  }

  void close() {
    if (!socket_.is_open()) return;
    std::error_code ignored;
    socket_.close(ignored);
    // The caller may be the session itself, or be walking the list of sockets.
    asio::post(*loop_.context, [self = shared_from_this()] {
      self->session_.reset();
      self->loop_.sockets.erase(self->place_);
    });
  }

  /// For a loop that has stopped.
  void abandon() {
    std::error_code ignored;
    socket_.close(ignored);
    session_.reset();
  }

 private:
  template <typename Action>
  void serve(Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      refuse(error.what());
    }
  }

  /// The next request waits until the answers so far are sent.
  void take_requests() {
    serve([this] {
      while (socket_.is_open() && unsent_.empty()) {
        std::optional<Message> message = reader_.next(limit);
        if (!message) return;
        session_->receive(std::move(*message));
      }
    });
    awaits_output_ = !unsent_.empty();
    if (!awaits_output_) await_input();
  }

  /// One block at a time, so that no client keeps the others waiting.
  void await_input() {
    if (!socket_.is_open()) return;
    socket_.async_wait(tcp::socket::wait_read, [self = shared_from_this()](std::error_code error) {
      auto& block = self->loop_.block;
      const std::size_t count = error ? 0 : self->socket_.read_some(asio::buffer(block), error);
      if (error && error != asio::error::would_block) return self->close();
      self->serve([&] { self->reader_.append({block.data(), count}); });
      self->take_requests();
    });
  }

  void write() {
    asio::async_write(socket_, asio::buffer(*unsent_.front()),
                      [self = shared_from_this()](std::error_code error, std::size_t /*count*/) {
                        if (error) return self->close();
                        self->unsent_.pop_front();
                        if (!self->unsent_.empty()) return self->write();
                        if (self->awaits_output_) self->take_requests();
                      });
  }

  State& loop_;
  std::list<std::shared_ptr<Socket>>::iterator place_;
  tcp::socket socket_;
  FrameReader reader_;
  std::list<Frames> unsent_;
  bool awaits_output_ = false;
  std::shared_ptr<Session> session_;
};

EventLoop::State::State(Handlers given) : handlers(std::move(given)) {
  for (int i = 0; i < kWorkers; ++i) start_worker(work);
  start_worker(disk_work);
  tick();
  thread_ = std::thread([this] { run(); });
}

void EventLoop::State::run() {
  while (!context->stopped()) {
    try {
      context->run();
    } catch (const std::exception& error) {
      // The readings matter more than any one client, so the monitor goes on.
      log_line(fmt::format("JobService: {}", error.what()));
    }
  }
}

// One pass a second over all sockets costs less than a timer that each message would move.
void EventLoop::State::tick() {
  timer_.expires_after(std::chrono::seconds(1));
  timer_.async_wait([this](std::error_code /*error*/) {
    tick();
    const Time now = steady_now();
    for (const std::shared_ptr<Socket>& socket : sockets) {
      if (socket->deadline < now) socket->refuse("the client has been silent for too long");
    }
    handlers.tick();
  });
}

void EventLoop::State::wake_at(Time time) {
  if (time >= alarm_at_) return;
  alarm_at_ = time;
  alarm_.expires_at(std::chrono::ceil<std::chrono::microseconds>(std::max(time, steady_now())));
  alarm_.async_wait([this](std::error_code error) {
    if (error) return;
    alarm_at_ = Time::max();
    handlers.wake();
  });
}

void EventLoop::State::accept(Listener& listener) {
  constexpr auto kReadable = asio::posix::descriptor_base::wait_read;
  listener.socket.async_wait(kReadable, [&](std::error_code /*error*/) {
    if (accept_one(listener)) return accept(listener);
    listener.pause.expires_after(kAcceptPause);
    listener.pause.async_wait([&](std::error_code /*error*/) { accept(listener); });
  });
}

bool EventLoop::State::accept_one(Listener& listener) {
  if (!handlers.make_room()) return false;
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  // Asio's own accept would let the monitor's commands inherit the socket.
  const int fd = accept4(listener.socket.native_handle(), reinterpret_cast<sockaddr*>(&peer), &size,
                         SOCK_CLOEXEC);
  if (fd < 0) return errno == EAGAIN || errno == ECONNABORTED;
  tcp::socket socket(*context);
  std::error_code error;
  socket.assign(peer.ss_family == AF_INET ? tcp::v4() : tcp::v6(), fd, error);
  if (error) {
    ::close(fd);
    return false;
  }
  socket.set_option(tcp::no_delay(true), error);
  socket.non_blocking(true, error);
  if (!error) std::make_shared<Socket>(*this, std::move(socket))->start();
  return true;
}

void EventLoop::State::stop() {
  if (!thread_.joinable()) return;
  context->stop();
  work->stop();
  disk_work->stop();
  thread_.join();
  listeners.clear();
  for (const std::shared_ptr<Socket>& socket : sockets) socket->abandon();
  sockets.clear();
}

EventLoop::EventLoop(Handlers handlers) : state_(std::make_unique<State>(std::move(handlers))) {}
EventLoop::~EventLoop() { stop(); }

void EventLoop::stop() { state_->stop(); }
void EventLoop::wake_at(Time time) { state_->wake_at(time); }
void EventLoop::post(std::function<void()> task) { asio::post(*state_->context, std::move(task)); }

void EventLoop::offload(std::function<std::function<void()>()> work, Lane lane) {
  asio::post(lane == Lane::kDisk ? *state_->disk_work : *state_->work,
             [work = std::move(work), context = state_->context] { asio::post(*context, work()); });
}

void EventLoop::accept_on(int listener) {
  state_->accept(state_->listeners.emplace_back(*state_->context, listener));
}

}  // namespace iogate::service

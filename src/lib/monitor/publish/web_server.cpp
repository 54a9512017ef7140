#include "monitor/publish/web_server.hpp"

#include <microhttpd.h>

#include <deque>
#include <mutex>

#include "common/util/error.hpp"
#include "common/util/listen.hpp"

namespace iogate {
namespace {

/// What common web servers allow for the head of a request.
constexpr std::size_t kRequestLimit = 8192;
/// Clients must not use up the file descriptors that the sources need.
constexpr unsigned kClientLimit = 64;
/// Prometheus's default scrape timeout, after which it no longer waits for the answer.
constexpr unsigned kClientSeconds = 10;

struct Response {
  unsigned status;
  const char* type;
  std::string body;
};

Response refusal(unsigned status) {
  return {status, "text/plain", fmt::format("{} {}\n", status, MHD_get_reason_phrase_for(status))};
}

Response respond(std::string_view method, std::string_view path, const WebServer::Pages& pages) {
  if (method != "GET" && method != "HEAD") return refusal(MHD_HTTP_METHOD_NOT_ALLOWED);
  const bool metrics = path == "/metrics";
  if (!metrics && path != "/status") return refusal(MHD_HTTP_NOT_FOUND);
  const std::string& body = metrics ? pages.metrics : pages.status;
  if (body.empty()) return refusal(MHD_HTTP_SERVICE_UNAVAILABLE);
  return {MHD_HTTP_OK, metrics ? "text/plain; version=0.0.4" : "application/json", body};
}

MHD_Result send_response(MHD_Connection* connection, Response response) {
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> made(
      MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                      MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!made) return MHD_NO;
  MHD_add_response_header(made.get(), "Content-Type", response.type);
  MHD_add_response_header(made.get(), "Allow", "GET, HEAD");
  MHD_add_response_header(made.get(), "Connection", "close");
  return MHD_queue_response(connection, response.status, made.get());
}

}  // namespace

/// What the library's thread and the monitor's share. `mutex` guards all of it.
struct WebServer::Shared {
  struct Client {
    MHD_Connection* connection;
    int socket;
    Time deadline;
  };

  static MHD_Result answer(void* self, MHD_Connection* connection, const char* path,
                           const char* method, const char* /*version*/, const char* /*body*/,
                           std::size_t* /*body_size*/, void** /*context*/) noexcept {
    auto& shared = *static_cast<Shared*>(self);
    const auto* head = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    if (head != nullptr && head->header_size > kRequestLimit) {
      return send_response(connection, refusal(MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE));
    }
    const std::lock_guard lock(shared.mutex);
    return send_response(connection, respond(method, path, shared.pages));
  }

  /// The library calls this before it closes a socket, so every socket in `clients` is open.
  static void track(void* self, MHD_Connection* connection, void** /*context*/,
                    MHD_ConnectionNotificationCode event) noexcept {
    auto& shared = *static_cast<Shared*>(self);
    const std::lock_guard lock(shared.mutex);
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
      std::erase_if(shared.clients, [&](const Client& c) { return c.connection == connection; });
      return;
    }
    const auto* socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    shared.clients.push_back(
        {connection, socket->connect_fd, steady_now() + Seconds(kClientSeconds)});
    shared.drop_oldest();
  }

  /// The library would turn new clients away at its limit, and wait for ever for one that trickles.
  void drop_oldest() {
    while (clients.size() > kClientLimit ||
           (!clients.empty() && clients.front().deadline < steady_now())) {
      shutdown(clients.front().socket, SHUT_RDWR);
      clients.pop_front();
    }
  }

  std::mutex mutex;
  Pages pages;
  std::deque<Client> clients;
};

WebServer::WebServer(const ListenAddress& address) : shared_(std::make_unique<Shared>()) {
  int listener = -1;
  try {
    listener = open_listener(resolve_host(address.host, address.port).front());
  } catch (const Error& error) {
    throw Error("cannot listen on {} port {}: {}", address.host, address.port, error.what());
  }
  // The library takes over the socket. Its limit leaves room for clients that are being dropped.
  daemon_ = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr,
                             &Shared::answer, shared_.get(), MHD_OPTION_LISTEN_SOCKET, listener,
                             MHD_OPTION_NOTIFY_CONNECTION, &Shared::track, shared_.get(),
                             MHD_OPTION_CONNECTION_LIMIT, 2 * kClientLimit,
                             MHD_OPTION_CONNECTION_TIMEOUT, kClientSeconds, MHD_OPTION_END);
  if (daemon_ == nullptr) throw Error("cannot serve on {} port {}", address.host, address.port);
}

WebServer::~WebServer() { MHD_stop_daemon(daemon_); }

void WebServer::publish(Pages pages) {
  const std::lock_guard lock(shared_->mutex);
  shared_->pages = std::move(pages);
  shared_->drop_oldest();
}

}  // namespace iogate

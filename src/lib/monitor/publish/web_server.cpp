#include "monitor/publish/web_server.hpp"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <list>
#include <vector>

#include "util/error.hpp"
#include "util/text.hpp"

namespace iogate {
namespace {

/// What common web servers allow for the head of a request.
constexpr std::size_t kRequestLimit = 8192;
/// Clients must not use up the file descriptors that the sources need.
constexpr std::size_t kClientLimit = 64;
/// Prometheus's default scrape timeout, after which it no longer waits for the answer.
constexpr Seconds kClientDeadline{10};

std::string response(std::string_view status, std::string_view type, std::string_view body,
                     bool head_only = false) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
      "Connection: close\r\n\r\n{}",
      status, type, body.size(), head_only ? "" : body);
}

std::string refusal(std::string_view status, bool head_only = false) {
  return response(status, "text/plain", fmt::format("{}\n", status), head_only);
}

void listen_on(Descriptor& listener, const ListenAddress& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found)) {
    throw Error("cannot listen on {}: {}", address.host, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  listener.reset(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int fd = listener.get();
  const int on = 1;
  if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
    throw Error("cannot listen on {} port {}: {}", address.host, port, errno_text());
  }
}

}  // namespace

std::string respond(std::string_view request, const WebServer::Pages& pages) {
  if (request.size() > kRequestLimit) return refusal("431 Request Header Fields Too Large");
  const auto words = split(trim(request.substr(0, request.find('\n'))), ' ');
  if (words.size() != 3 || !words[2].starts_with("HTTP/1.")) return refusal("400 Bad Request");
  const bool head_only = words[0] == "HEAD";
  if (words[0] != "GET" && !head_only) return refusal("405 Method Not Allowed");
  const std::string_view path = words[1].substr(0, words[1].find('?'));
  const bool metrics = path == "/metrics";
  if (!metrics && path != "/status") return refusal("404 Not Found", head_only);
  const std::string& body = metrics ? pages.metrics : pages.status;
  if (body.empty()) return refusal("503 Service Unavailable", head_only);
  return response("200 OK", metrics ? "text/plain; version=0.0.4" : "application/json", body,
                  head_only);
}

struct WebServer::Client {
  explicit Client(int fd) : socket(fd) {}

  Descriptor socket;
  Time deadline = steady_now() + kClientDeadline;
  std::string request;
  std::string unsent;
};

WebServer::WebServer(const ListenAddress& address) {
  listen_on(listener_, address);
  thread_ = std::thread([this] { serve(); });
}

WebServer::~WebServer() {
  stopping_ = true;
  // This ends the thread's poll().
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
}

void WebServer::publish(Pages pages) {
  const std::lock_guard lock(mutex_);
  pages_ = std::move(pages);
}

void WebServer::serve() {
  std::list<Client> clients;
  while (!stopping_) {
    std::vector<pollfd> ready{{listener_.get(), POLLIN, 0}};
    for (const Client& client : clients) {
      const short wanted = client.unsent.empty() ? POLLIN : POLLOUT;
      ready.push_back({client.socket.get(), wanted, 0});
    }
    poll(ready.data(), ready.size(), 1000);
    auto events = ready.begin();
    clients.remove_if([&](Client& client) {
      return ((++events)->revents != 0 && !advance(client)) || steady_now() > client.deadline;
    });
    if (ready[0].revents == 0) continue;
    const int fd = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) clients.emplace_back(fd);
    // With no descriptor to spare the listener stays readable, and this loop would spin.
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) poll(nullptr, 0, 100);
    if (clients.size() > kClientLimit) clients.pop_front();
  }
}

bool WebServer::advance(Client& client) {
  if (client.unsent.empty()) {
    std::array<char, kRequestLimit> block{};
    const ssize_t count = recv(client.socket.get(), block.data(), block.size(), 0);
    if (count <= 0) return count < 0 && errno == EAGAIN;
    std::string& request = client.request.append(block.data(), static_cast<std::size_t>(count));
    const bool whole =
        request.find("\n\r\n") != std::string::npos || request.find("\n\n") != std::string::npos;
    if (!whole && request.size() <= kRequestLimit) return true;
    const std::lock_guard lock(mutex_);
    client.unsent = respond(request, pages_);
  }
  const ssize_t count =
      send(client.socket.get(), client.unsent.data(), client.unsent.size(), MSG_NOSIGNAL);
  if (count < 0) return errno == EAGAIN;
  return !client.unsent.erase(0, static_cast<std::size_t>(count)).empty();
}

}  // namespace iogate

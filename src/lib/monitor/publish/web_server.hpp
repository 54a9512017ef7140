#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "config/source_config.hpp"
#include "util/file.hpp"

namespace iogate {

/// Serves /metrics and /status from one thread. Clients that are slow or many delay nobody.
class WebServer {
 public:
  /// An empty page is answered with status 503.
  struct Pages {
    std::string metrics;
    std::string status;
  };

  /// Throws Error if it cannot listen.
  explicit WebServer(const ListenAddress& address);
  WebServer(const WebServer&) = delete;
  WebServer& operator=(const WebServer&) = delete;
  ~WebServer();

  void publish(Pages pages);

 private:
  struct Client;

  void serve();
  /// False when the client is done with.
  bool advance(Client& client);

  Descriptor listener_;
  std::atomic<bool> stopping_ = false;
  /// Guards `pages_`.
  std::mutex mutex_;
  Pages pages_;
  std::thread thread_;
};

/// The whole HTTP response to the head of a request.
std::string respond(std::string_view request, const WebServer::Pages& pages);

}  // namespace iogate

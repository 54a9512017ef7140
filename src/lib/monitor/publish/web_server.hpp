#pragma once

#include <memory>
#include <string>

#include "common/config/source_config.hpp"

struct MHD_Daemon;

namespace iogate {

/// Serves /metrics and /status from libmicrohttpd's thread. Clients that are slow or many delay
/// nobody.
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
  struct Shared;

  std::unique_ptr<Shared> shared_;
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace iogate

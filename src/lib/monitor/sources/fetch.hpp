#pragma once

#include <memory>
#include <string>

#include "monitor/sources/samples.hpp"
#include "monitor/sources/source.hpp"

namespace iogate {

struct HttpReply {
  long status = 0;
  std::string body;
  std::optional<WallTime> modified;
};

/// Keeps its connection between polls. It verifies TLS and follows no redirect.
class HttpClient {
 public:
  explicit HttpClient(HttpConfig config);
  /// Throws Error, which never quotes the URL, unless the server gave a whole answer.
  HttpReply get(const std::string& url, const Poll& poll);
  std::string escape(const std::string& text) const;

 private:
  HttpConfig config_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

struct Page {
  std::string text;
  Time written;
};

/// Gets a source's document from a file, a web server or a command.
class Fetcher {
 public:
  explicit Fetcher(const SourceConfig& config) : config_(config), http_(config.http) {}
  /// Throws Error for a document that is missing, empty, too large or no longer updated.
  Page fetch(const Poll& poll);

 private:
  Page from_file(Seconds max_age);
  Page from_server(const Poll& poll, Seconds max_age);
  Page from_command(const Poll& poll) const;

  SourceConfig config_;
  HttpClient http_;
  Freshness freshness_;
};

}  // namespace iogate

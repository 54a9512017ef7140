#pragma once

#include <memory>
#include <string>

#include "monitor/sources/curl_handle.hpp"
#include "monitor/sources/samples.hpp"
#include "monitor/sources/source.hpp"

namespace iogate {

struct HttpReply {
  long status = 0;
  std::string body;
  std::optional<WallTime> modified;
};

std::string url_escape(const std::string& text);

/// Keeps its connection between polls, unless descriptors are short. It verifies TLS and follows no
/// redirect.
class HttpClient {
 public:
  explicit HttpClient(HttpConfig config) : config_(std::move(config)) {}
  /// Throws Error, which never quotes the URL, unless the server gave a whole answer.
  HttpReply get(const std::string& url, const Poll& poll);

 private:
  HttpConfig config_;
  CurlHandle kept_;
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

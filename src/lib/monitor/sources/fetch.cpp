#include "monitor/sources/fetch.hpp"

#include <curl/curl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <thread>

#include "common/util/file.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr std::string_view kFileScheme = "file://";
/// Far more than web servers accept in a header, so a longer file is not a token.
constexpr std::size_t kTokenLimit = 65536;

std::size_t collect(char* bytes, std::size_t /*size*/, std::size_t count, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + count > kReplyLimit) return 0;
  body.append(bytes, count);
  return count;
}

int is_cancelled(void* poll, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const Poll*>(poll)->cancelled ? 1 : 0;
}

/// Read for every request, since tokens expire and are replaced.
std::string read_token(const std::string& path) {
  const std::string content = read_file(path, kTokenLimit);
  std::string_view token = trim(without_bom(content));
  if (constexpr std::string_view kScheme = "Bearer "; istarts_with(token, kScheme)) {
    token = trim(token.substr(kScheme.size()));
  }
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (token.empty() || !std::all_of(token.begin(), token.end(), is_visible)) {
    throw Error("{} must hold one token and nothing else", path);
  }
  return std::string(token);
}

void set_credentials(CURL* curl, const HttpConfig& config) {
  const auto set = [curl](CURLoption option, const std::optional<std::string>& path) {
    if (path) curl_easy_setopt(curl, option, path->c_str());
  };
  set(CURLOPT_CAINFO, config.ca_file);
  set(CURLOPT_CAPATH, config.ca_dir);
  set(CURLOPT_SSLCERT, config.cert_file);
  set(CURLOPT_SSLKEY, config.key_file);
  if (config.token_file) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, read_token(*config.token_file).c_str());
  }
}

void set_limits(CURL* curl, const Poll& poll) {
  const auto left =
      std::chrono::duration_cast<std::chrono::milliseconds>(poll.deadline - steady_now());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::max<long>(left.count(), 1));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &poll);
}

std::string path_of(const std::string& url) {
  const std::string rest = url.substr(kFileScheme.size());
  const std::size_t start = istarts_with(rest, "localhost/") ? rest.find('/') : 0;
  const std::unique_ptr<char, void (*)(void*)> path(
      curl_easy_unescape(nullptr, &rest[start], 0, nullptr), curl_free);
  return path ? path.get() : rest;
}

WallTime modification_time(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw Error("cannot read {}: {}", path, errno_text());
  if (!S_ISREG(status.st_mode)) throw Error("{} is not a regular file", path);
  return WallTime(std::chrono::seconds(status.st_mtim.tv_sec)) +
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

}  // namespace

std::string url_escape(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(curl_easy_escape(nullptr, text.c_str(), 0),
                                                       curl_free);
  return escaped ? escaped.get() : "";
}

HttpReply HttpClient::get(const std::string& url, const Poll& poll) {
  CurlHandle handle = kept_ ? std::move(kept_) : open_curl(poll.deadline);
  CURL* curl = handle.get();
  HttpReply reply;
  set_credentials(curl, config_);
  set_limits(curl, poll);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_FILETIME, 1L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);

  if (result == CURLE_WRITE_ERROR) {
    throw Error("the reply is larger than the limit of {} bytes", kReplyLimit);
  }
  if (result != CURLE_OK) {
    throw Error("{}", cause[0] != '\0' ? cause.data() : curl_easy_strerror(result));
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  curl_off_t modified = -1;
  curl_easy_getinfo(curl, CURLINFO_FILETIME_T, &modified);
  // The header is rounded down to a second.
  if (modified >= 0) reply.modified = from_unix(static_cast<double>(modified) + 1);
  if (has_curl_to_spare()) kept_ = std::move(handle);
  return reply;
}

Page Fetcher::fetch(const Poll& poll) {
  // A time in the document says more than the time of its last copy.
  const Seconds max_age = config_.select.time ? Seconds(0) : config_.max_age_or(poll.stale_after);
  Page page;
  if (config_.kind == SourceKind::kCommand) {
    page = from_command(poll);
  } else {
    page = istarts_with(config_.url, kFileScheme) ? from_file(max_age) : from_server(poll, max_age);
  }
  if (trim(page.text).empty()) throw Error("the reply is empty");
  return page;
}

Page Fetcher::from_file(Seconds max_age) {
  const std::string path = path_of(config_.url);
  // A writer that does not rename leaves the file empty for a moment.
  for (int tries_left = 5;; --tries_left) {
    const Time written = freshness_.require(modification_time(path), max_age);
    std::string text = read_file(path, kReplyLimit);
    if (!text.empty() || tries_left == 0) return {std::move(text), written};
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
  }
}

Page Fetcher::from_server(const Poll& poll, Seconds max_age) {
  HttpReply reply = http_.get(config_.url, poll);
  if (reply.status == 401 || reply.status == 403)
    throw Error("HTTP status {}; check TokenFile, or CertFile and KeyFile", reply.status);
  if (reply.status != 200) throw Error("HTTP status {}", reply.status);
  if (reply.modified) freshness_.require(*reply.modified, max_age);
  return {std::move(reply.body), steady_now()};
}

Page Fetcher::from_command(const Poll& poll) const {
  ProcessOptions options;
  options.deadline =
      std::chrono::round<std::chrono::duration<long, std::deci>>(poll.deadline - steady_now());
  options.output_limit = kReplyLimit;
  options.cancelled = &poll.cancelled;
  ProcessResult result = run_process(config_.command, options);
  if (result.status != 0) throw Error("{}", describe_failure(config_.command, result));
  return {std::move(result.out), steady_now()};
}

}  // namespace iogate

#include "monitor/sources/curl_handle.hpp"

#include <curl/curl.h>
#include <sys/resource.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "common/util/error.hpp"

namespace iogate {
namespace {

/// Up to six for a handle that is resolving a name, and some for the rest of the process.
constexpr rlim_t kDescriptorsPerHandle = 8;

struct Handles {
  std::mutex mutex;
  std::condition_variable closed;
  rlim_t open = 0;
};

Handles& handles() {
  // Never destroyed, because a poll may still run while the process exits.
  static auto* const all = new Handles;
  return *all;
}

rlim_t most_handles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::max<rlim_t>(limit.rlim_cur / kDescriptorsPerHandle, 1);
}

}  // namespace

void CloseCurl::operator()(void* curl) const {
  curl_easy_cleanup(curl);
  const std::lock_guard lock(handles().mutex);
  --handles().open;
  handles().closed.notify_one();
}

CurlHandle open_curl(Time deadline) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  Handles& all = handles();
  std::unique_lock lock(all.mutex);
  if (!all.closed.wait_for(lock, deadline - steady_now(),
                           [&] { return all.open < most_handles(); }))
    throw Error("{} other requests are under way; raise the limit on open files", all.open);
  CURL* curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) throw Error("cannot start libcurl");
  ++all.open;
  return CurlHandle(curl);
}

bool has_curl_to_spare() {
  const std::lock_guard lock(handles().mutex);
  return 2 * handles().open <= most_handles();
}

}  // namespace iogate

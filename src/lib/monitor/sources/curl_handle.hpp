#pragma once

// Each of libcurl's handles holds several file descriptors, so the process has only so many at
// once.

#include <memory>

#include "common/util/time.hpp"

namespace iogate {

struct CloseCurl {
  void operator()(void* curl) const;
};
using CurlHandle = std::unique_ptr<void, CloseCurl>;

/// Waits for another to be closed if it has to. Throws Error at the deadline.
CurlHandle open_curl(Time deadline);
/// Whether a handle may stay open while it is not in use.
bool has_curl_to_spare();

}  // namespace iogate

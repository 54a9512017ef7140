#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "common/util/time.hpp"

namespace iogate::trace {

/// One job as a trace tells it. The views point into the trace.
struct Record {
  Seconds submit{0};
  Seconds wait{0};
  /// Not positive for a job that never ran or has not ended, and for a row that cannot be read.
  Seconds runtime{0};
  double cpus = 0;
  std::string_view user{};
  std::string_view vo{};
  std::string_view partition{};
  std::string_view comment{};
  /// Read and written, by all its steps.
  std::optional<double> bytes{};
  /// Of all its steps, or 0 if the trace does not tell.
  Seconds cpu_time{0};
};

using RecordSink = std::function<void(const Record&)>;

}  // namespace iogate::trace

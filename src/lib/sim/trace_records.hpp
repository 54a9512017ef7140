#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "util/time.hpp"

namespace iogate::sim {

/// One job as a trace tells it. The views point into the trace.
struct TraceRecord {
  Seconds submit{0};
  Seconds wait{0};
  /// Not positive for a job that never ran or has not ended.
  Seconds runtime{0};
  double cpus = 0;
  std::string_view user{};
  std::string_view vo{};
  std::string_view partition{};
  std::string_view comment{};
  /// Read and written, by all its steps.
  std::optional<double> bytes{};
};

/// Walks over the lines that are not blank.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}
  std::optional<std::string_view> next();
  /// Of the line last returned.
  std::size_t number() const { return number_; }

 private:
  std::string_view rest_;
  std::size_t number_ = 0;
};

using RecordSink = std::function<void(const TraceRecord&)>;

/// Whether `line` is a job of the Standard Workload Format.
bool is_swf_record(std::string_view line);
/// Whether `line` names sacct's columns.
bool is_sacct_header(std::string_view line);

// These read from the line that the test above accepts. They throw Error with the cause, and leave
// `lines` at the line in question.
void read_swf(Lines& lines, const RecordSink& sink);
void read_sacct(Lines& lines, const RecordSink& sink);

}  // namespace iogate::sim

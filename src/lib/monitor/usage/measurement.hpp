#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/util/json.hpp"
#include "common/util/time.hpp"

namespace iogate {

/// What a figure rests on.
enum class Evidence : std::uint8_t { kNone, kCgroup, kProcesses, kSyscalls, kSockets, kSamples };
std::string_view name_of(Evidence evidence);

struct Figure {
  double value = 0;
  Evidence evidence = Evidence::kNone;

  /// The sum rests on the evidence of its larger part.
  void add(const Figure& other);
};

/// The traffic that is an SE's, without local disks, caches, pipes and other peers.
struct StorageUse {
  double bytes = 0;
  /// The streams kept busy or waiting, integrated over time.
  double stream_seconds = 0;

  void add(const StorageUse& other);
};

/// What a job, or one of its steps on one node, has used.
struct Measurement {
  Seconds wall{0};
  Figure cpu_seconds;
  Figure io_bytes;
  /// The time for which nothing could run because of IO.
  Figure wait_seconds;
  /// Empty if a node of an earlier release measured any part. The figures above are of all IO.
  std::optional<StorageUse> storage{};
  /// By the brake, which pauses a job's steps together.
  Seconds paused{0};

  /// Steps may overlap, so the wall time is that of the longest.
  void add(const Measurement& other);
};

Json to_json(const Measurement& measurement);
/// Throws Error for a figure that is absent, negative or absurd.
Measurement measurement_from(const Json& json);

/// What a node sends to the controller when a step ends there.
struct StepReport {
  Measurement used;
  /// The batch script, whose end is the job's.
  bool batch = false;
};

/// Reports travel in the place of a batch script, and no script begins like one.
bool is_report(std::string_view text);
std::string encode_report(const StepReport& report);
/// Throws Error for a damaged or oversized report, or a newer format.
StepReport decode_report(std::string_view text);

}  // namespace iogate

#pragma once

#include <optional>

#include "common/service/messages.hpp"

namespace iogate::transfer {

/// A command and its children at one moment.
struct CommandSample {
  /// All that they have moved so far.
  double bytes = 0;
  /// A thread sleeps in a file system, or until a server answers.
  bool waits_in_file_system = false;
  bool waits_for_server = false;
  /// A thread sleeps on a pipe, a lock or the like that leads out of the command.
  bool waits_for_peer = false;
};

/// Judges from samples whether a command makes use of its slot.
class ProgressJudge {
 public:
  explicit ProgressJudge(Time began) : began_(began), fast_at_(began), storage_at_(began) {}

  service::Progress observe(const CommandSample& sample, Time now);
  /// A pipeline blocks as it starts, so a young command is looked at often.
  Seconds next_gap(Time now) const;

 private:
  Time began_;
  /// When it last kept up the pace of a copy, and its bytes since then.
  Time fast_at_;
  double bytes_then_ = 0;
  /// When it was last seen waiting for the storage.
  Time storage_at_;
  double last_bytes_ = 0;
  Time moved_at_ = began_;
  Time sampled_at_ = began_;
  service::Progress latest_ = service::Progress::kBusy;
};

}  // namespace iogate::transfer

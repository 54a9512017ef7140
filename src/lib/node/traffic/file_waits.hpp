#pragma once

// Measures the time that a step's threads wait for file systems, and how often they do.
//
// The kernel counts each thread's sleeps, and the time in which it neither ran nor waited for a
// CPU. A sample shows what the thread sleeps on, and so whose those sleeps are.

#include <map>
#include <optional>
#include <vector>

#include "node/traffic/tally.hpp"

namespace iogate::node {

/// A thread's wait for a file system.
struct FileWait {
  Place place;
  Purpose purpose = kMetadata;
  /// The other file of a call that copies, whose bytes go the other way.
  std::optional<Place> other{};
  /// As Sleep has it.
  double size = 0;
  bool is_for_page = false;
};

/// What one process waited for in an interval.
struct ProcessWaits {
  /// At its end.
  std::vector<FileWait> now;
  /// The sleeps of its threads on anything, and those that were for pages of mapped files.
  double sleeps = 0;
  double page_requests = 0;
  /// Where it last waited, in any interval.
  std::optional<Place> latest;
};

class FileWaits {
 public:
  /// Call for each process of a sample, and then end_sample().
  ProcessWaits sample(const Process& process, PlaceFinder& places, Tally& tally);
  void end_sample();
  /// Whether a thread has spent all of the latest interval in one wait.
  bool is_stalled() const { return was_stalled_; }

 private:
  struct ThreadHistory {
    /// What it slept on when it was last seen asleep, if that was a file system.
    std::optional<FileWait> wait;
    /// How often it has been seen waiting for data since it last waited for metadata.
    int data_waits = 0;
    bool has_been_seen_asleep = false;
    bool is_asleep = false;
    /// Sleep that has not been given to any place yet. The time may be negative.
    double seconds = 0;
    double sleeps = 0;
  };

  struct History {
    std::map<pid_t, ThreadHistory> threads;
    std::optional<FileWait> latest;
    double mapped_bytes = 0;
  };

  std::optional<FileWait> wait_of(const Process& process, const Thread& thread,
                                  const History& history, PlaceFinder& places) const;
  static void count_sleeps(const Thread& thread, const std::optional<FileWait>& before,
                           ThreadHistory& own, ProcessWaits& waits, Tally& tally);
  double requests_of_new(const Process& process, const Thread& thread, Seconds length);

  /// As of the previous sample, and of this one.
  std::map<pid_t, History> histories_, new_histories_;
  /// The step's latest wait for a file that was not local.
  std::optional<FileWait> latest_;
  /// How long and how often new threads had slept when they were first seen waiting. Both fade.
  double young_seconds_ = 0;
  double young_sleeps_ = 0;
  bool is_stalled_ = false;
  bool was_stalled_ = false;
};

}  // namespace iogate::node

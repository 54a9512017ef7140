#pragma once

// Measures the bytes that a step moves to and from file systems.
//
// The kernel counts bytes by thread and not by file. They go to the files whose positions have
// moved, and the rest to those on which the process has been seen waiting.

#include <array>

#include "node/traffic/file_waits.hpp"

namespace iogate::node {

class FileBytes {
 public:
  /// Call for each process of a sample, and then end_sample().
  void sample(const Process& process, const ProcessWaits& waits, PlaceFinder& places, Tally& tally);
  void end_sample();

 private:
  using Amounts = std::map<Place, double>;

  /// Where threads were last seen waiting to move data one way.
  struct Sighting {
    /// The number of threads at each.
    Amounts places;
    /// The samples since then, and those of them in which the process moved bytes that way.
    int age = 0;
    int uses = 0;
    /// The most bytes that one of the calls asked for.
    double size = 0;

    void see(const Place& place, double asked);
  };

  struct History {
    /// By way.
    std::array<Sighting, 2> waited;
    Sighting paged;
    /// By way, the place of the file that it was last seen to have opened.
    std::array<std::optional<Place>, 2> opened;
    double mapped_bytes = 0;
    /// Two measures of all that it has got through mappings, and what one wait seems to fetch.
    double touched = 0;
    double asked = 0;
    double bytes_per_fault = 0;
  };

  /// How far the files that are open one way have moved.
  struct Advances {
    Amounts all;
    /// The part in which the step has not been before.
    Amounts unread;
    /// The place of the file that was opened last.
    std::optional<Place> newest;
  };

  /// One process at one sample.
  struct Subject {
    const Process& process;
    const ProcessWaits& waits;
    History& history;
    Tally& tally;
    Counters added;
  };

  void note_waits(const Subject& subject);
  Advances advances(const Process& process, Purpose way, PlaceFinder& places);
  Amounts share_calls(const Subject& subject, Purpose way, const Advances& moved) const;
  void count_reads(const Subject& subject, const Advances& moved) const;
  void count_writes(const Subject& subject, const Advances& moved);
  static void count_pages(const Subject& subject);

  /// As of the previous sample, and of this one.
  std::map<pid_t, History> histories_, new_histories_;
  /// For the whole step, by way.
  std::array<Sighting, 2> waited_;
  std::optional<Place> opened_to_write_;
  /// By a hash: the positions of open files as they were last read, and those read in this sample.
  std::map<std::size_t, double> positions_, new_positions_;
  /// By the hash of its path, the furthest that a file has been read.
  std::map<std::size_t, double> furthest_;
};

}  // namespace iogate::node

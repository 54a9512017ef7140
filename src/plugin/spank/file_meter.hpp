#pragma once

#include <array>

#include "node/proc/processes.hpp"
#include "plugin/spank/places.hpp"
#include "plugin/spank/tally.hpp"

namespace iogate::node {

/// Measures a step's traffic with file systems.
///
/// A thread that sleeps in a file system is a stream that waits, and its call names the file. The
/// kernel counts bytes by thread and not by file, so they go to the files whose positions moved.
class FileMeter {
 public:
  /// `unseen` is what processes did that have ended since the previous sample.
  void sample(const traffic::Interval& interval, const std::vector<Process>& processes,
              const Counters& unseen, const traffic::StorageMap& map, Tally& tally);

 private:
  enum Direction : std::size_t { kIn, kOut };
  using Amounts = std::map<Place, double>;

  /// Where a process, or the whole step, was last seen at work.
  struct Sighting {
    std::optional<Place> place;
    int age = 0;

    void see(const Place& seen) { *this = {seen, 0}; }
    void grow_older();
  };

  struct History {
    /// By direction, where a thread last waited.
    std::array<Sighting, 2> waited;
    std::map<traffic::Owner, traffic::Pace> paces;
  };

  void sample_process(const traffic::Interval& interval, const Process& process, History& history,
                      Tally& tally);
  void count_waits(const Process& process, History& history, Tally& own);
  std::optional<Place> place_of_descriptor(const Process& process, int fd);
  std::optional<Place> place_of_lookup(const Process& process, std::string_view driver);
  /// The bytes that the process moved one way in this interval.
  Amounts share_out(const Process& process, Direction direction, const Sighting& waited);
  Amounts advances(const Process& process, Direction direction);
  std::optional<Place> likely_place(const Process& process, Direction direction);
  void count_unseen(const traffic::Interval& interval, const Counters& unseen,
                    const std::array<Sighting, 2>& earlier, Tally& tally) const;

  PlaceFinder places_;
  std::map<pid_t, History> histories_;
  /// By direction.
  std::array<Sighting, 2> latest_;
  /// The positions of open files as they were last read, and those read in this sample, by a hash.
  std::map<std::size_t, double> positions_, new_positions_;
};

}  // namespace iogate::node

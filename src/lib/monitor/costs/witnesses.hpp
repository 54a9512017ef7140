#pragma once

// The one rule for what a kind of job costs: the mean streams of its latest runs, running or ended.
// A run that failed or was unusually short may raise that cost, but never lowers it.

#include <map>
#include <optional>

#include "common/config/config.hpp"
#include "common/state/costs.hpp"
#include "monitor/record/run_record.hpp"

namespace iogate {

/// A run as evidence.
struct Witness {
  struct Use {
    std::string storage;
    /// In all, in the opening, and for metadata.
    double stream_seconds = 0;
    double opening_seconds = 0;
    double metadata_seconds = 0;
  };

  explicit Witness(const RunRecord& record);

  std::vector<Use> uses;
  Seconds life;
  std::optional<Seconds> opening;
  std::optional<double> declared;
  double cpus;
  bool has_ended;
  bool has_failed;
  /// The most runs that it has been found to share its opening with.
  double crowd = 1;
};

/// The runs of one user's class, or of one array.
class Witnesses {
 public:
  /// Jobs of any kind may share a nameless class, so its newest few runs alone speak for it.
  explicit Witnesses(bool is_nameless) : is_nameless_(is_nameless) {}

  /// Replaces what it has of that run. Returns whether it has ended and is kept.
  bool observe(const RunRecord& record, const Config& config);
  /// Empty while no run says anything.
  std::optional<Cost> cost(const Config& config);
  /// Whether those that have ended read at their start, and next to nothing for longer than that
  /// afterwards.
  bool read_only_at_start() const;
  /// Whether all the runs have just begun, and so may seem lighter than they are.
  bool are_young(const Config& config) const;

  std::size_t running() const { return running_.size(); }
  std::size_t ended() const { return ended_.size(); }

 private:
  /// In the order of their starts.
  using Runs = std::map<std::pair<WallTime, RunId>, Witness>;

  /// What the ended runs have in common.
  struct Habit {
    Seconds life{0};
    Seconds opening{0};
    /// By SE: the streams after the opening.
    std::map<std::string, double> later_streams;
  };

  void find_habit();
  bool is_telling(const Witness& run, const Config& config) const;
  std::map<std::string, double> streams_of(const Witness& run, const Config& config) const;
  std::vector<const Witness*> choose(const Config& config) const;
  double crowd_at(WallTime start, Seconds length) const;
  std::optional<Cost::Opening> find_opening(const Config& config, double mean_streams);

  bool is_nameless_;
  Runs running_;
  Runs ended_;
  Habit habit_;
};

}  // namespace iogate

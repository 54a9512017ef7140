#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "common/util/time.hpp"
#include "tools/sim/model/curve.hpp"

namespace iogate::sim {

/// The conditions from one moment until the next epoch.
struct Epoch {
  Seconds from{0};
  /// Scales the curve along both axes, as when servers are lost or added.
  double capacity = 1;
  /// Scales the speed of every stream and leaves the optimum where it is.
  double speed = 1;
  /// Streams that other clients hold open while the storage keeps up.
  double outside = 0;
};

struct StorageSpec {
  Curve curve;
  /// In order of time. Before the first, a default Epoch applies.
  std::vector<Epoch> epochs;
  /// Throughput against the readers of one file, if a file can be hot.
  std::optional<Curve> file_curve;
  /// Whether all who read one file at once cost the storage a single reader.
  bool cache_friendly = false;
  /// Bytes per second that one stream gets alone.
  double stream_rate = 50e6;
};

/// What one job really does, whatever its tag says. Times are those on idle storage.
struct Activity {
  /// Includes file_read.
  Seconds runtime{0};
  /// The part of the time after file_read in which it waits for the storage.
  double io_share = 0;
  /// Its open streams while it does.
  double streams = 1;
  /// The shared file that it reads first; 0 is none.
  std::uint32_t file = 0;
  Seconds file_read{0};

  /// The streams that it holds on average after file_read, on idle storage.
  double demand() const { return io_share * streams; }
  /// Whether it does nothing but move data.
  bool is_copy() const { return io_share >= 1; }
};

/// A fluid model of a storage element. All streams share the curve's throughput equally, and a job
/// that is slowed down spends more of its time in IO. Time counts from the start of a run.
class Storage {
 public:
  using Id = std::uint32_t;

  explicit Storage(StorageSpec spec);

  /// Starts a job at the time of the last advance().
  void begin(Id id, const Activity& activity);
  /// Takes a job off the storage, and returns the work that was left of its read or its body.
  Seconds remove(Id id);
  /// Moves on to `time`, and returns the jobs that ended on the way.
  std::vector<Id> advance(Seconds time);
  /// When a job next ends or the conditions change, unless another job begins first.
  std::optional<Seconds> next_event();

  Seconds now() const { return now_; }
  const StorageSpec& spec() const { return spec_; }
  /// The streams at which throughput peaks in this epoch.
  double optimum() const { return spec_.curve.optimum() * epoch_.capacity; }
  /// Open now, those of other clients included.
  double streams();
  /// Bytes per second now, to other clients too.
  double throughput();
  int readers(std::uint32_t file) const;
  /// What a job with that activity would have done if it had run since the start: the
  /// stream-seconds for which it waited, and those that the same work takes on idle storage. It
  /// takes no account of a hot file.
  struct Totals {
    double waited = 0;
    double served = 0;
  };
  Totals totals_of(const Activity& activity) const;
  /// Served so far, to other clients too.
  double bytes() const { return bytes_; }
  /// The time so far with more than kOverload times the optimum open.
  Seconds overloaded() const { return overloaded_; }

  static constexpr double kOverload = 1.25;

 private:
  struct Task {
    /// The lane's progress at which the task leaves it.
    Seconds done{0};
    Id id = 0;
    Activity activity;
    bool operator<(const Task& other) const { return done > other.done; }
  };

  /// Tasks that advance at one rate, so that an event costs the same however many run.
  struct Lane {
    /// A heap, with the first to end at its front.
    std::vector<Task> tasks;
    Seconds progress{0};
    double streams = 0;
    double rate = 1;

    void add(Id id, const Activity& activity, Seconds work);
    std::optional<Task> take_finished();
    std::optional<Seconds> remove(Id id);
  };

  static constexpr int kShareSteps = 20;

  static std::size_t lane_of(const Activity& activity);
  void begin_body(Id id, Activity activity);
  double open_streams(double speed) const;
  double stream_speed(double streams) const;
  void settle();
  void flow(Seconds span);
  void collect(std::vector<Id>& ended);

  StorageSpec spec_;
  Epoch epoch_;
  std::size_t next_epoch_ = 0;
  /// By IO share, in steps of 1 / kShareSteps.
  std::array<Lane, kShareSteps + 1> bodies_;
  std::map<std::uint32_t, Lane> files_;
  Seconds now_{0};
  bool settled_ = false;
  double speed_ = 1;
  double streams_ = 0;
  double throughput_ = 0;
  std::optional<Seconds> next_event_;
  double bytes_ = 0;
  Seconds overloaded_{0};
};

}  // namespace iogate::sim

#pragma once

// Finds the incidents in the monitor's records. The monitor feeds it each record as it writes it,
// and `iogate report` replays the history, so both tell of the same incidents.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/config/config.hpp"
#include "monitor/publish/history.hpp"

namespace iogate {

/// What was slow. Only the nodes can tell reads and writes from look-ups.
enum class Work { kAny, kData, kMetadata };

/// The part of `all` streams that does this work, if `metadata` of them look up files.
double part_for(Work work, double all, double metadata);

/// The streams that load a resource.
struct MeasuredWork {
  std::string storage;
  Work work = Work::kAny;
};
/// Empty for a resource that only tags weigh. One that `config` lacks is taken for an SE.
std::optional<MeasuredWork> measured_work(const Config& config, const std::string& name, Work work);

/// Streams, or stream-seconds, by uid.
using ByUser = std::map<std::uint32_t, double>;

/// One overload of one resource, with the short calms inside it.
struct Incident {
  enum class Origin { kUnknown, kCluster, kElsewhere };

  /// What iogate did, or in observe mode would have done.
  struct Response {
    int most_held = 0;
    Seconds waited{0};
    Seconds paused{0};
    int most_would_hold = 0;
    double starts_would_hold = 0;
    Seconds would_pause{0};
  };
  /// What the cluster's users did to the SE meanwhile, in any one unit.
  struct Use {
    ByUser users{};
    double others = 0;
    /// What they would have done at their pace of just before.
    ByUser usual{};
  };

  std::string resource;
  /// The same, but `scratch` for the look-ups on `scratch.metadata`.
  std::string storage;
  WallTime began{};
  /// The calm record after the last overloaded one. Without such a record, that last one.
  WallTime until{};
  /// There is such a record. An incident ends without one if the readings stop.
  bool has_recovered = false;
  bool has_ended = false;
  /// The first of the few calm records with which it is compared.
  WallTime calm_since{};
  /// These four are of the record with the highest load.
  Work work = Work::kAny;
  std::optional<double> load{};
  std::optional<double> slowdown{};
  /// Only the cluster's.
  double streams = 0;
  /// As of the last overloaded record.
  Mode mode = Mode::kEnforce;
  Origin origin = Origin::kUnknown;
  Response response{};
  /// The records name nobody, so it is empty unless another source has filled it.
  std::optional<Use> use{};

  Seconds length() const { return until - began; }
};

struct Culprit {
  std::uint32_t uid = 0;
  /// The user's part of the cluster's streams.
  double share = 0;
};

/// The main one first. Nobody is blamed for an overload that the cluster does not account for, or
/// that many users made together.
std::vector<Culprit> culprits_of(const Incident& incident);

/// Such as "look-ups 6 times slower than usual" or "load 5.0".
std::string symptom_of(const Incident& incident);

using NameOfUser = std::function<std::string(std::uint32_t uid)>;
Json to_json(const Incident& incident, const NameOfUser& name_of_user);

/// Full transfer slots keep the load at High on purpose, and that is no overload.
bool is_overloaded(const ResourceStatus& resource);

class IncidentDetector {
 public:
  /// The users' present streams. Empty if jobs are not measured.
  using Users = std::function<std::optional<ByUser>(const std::string& storage, Work work)>;

  /// Returns the incidents that begin or end with this record.
  std::vector<Incident> add(const Status& status, const Users& users = {});
  /// Those that have begun and not ended.
  std::vector<Incident> ongoing() const;

 private:
  /// One resource's part of a record.
  struct Reading {
    const Status& status;
    const ResourceStatus& resource;
    std::string storage;
    Work work = Work::kAny;
    /// Set if the load is what the nodes feel.
    std::optional<double> slowdown{};
    /// For an SE's look-ups, the streams that move its data.
    double data_streams = 0;

    /// Those of the cluster's jobs. A measured job takes a slot for each.
    double own_streams() const {
      return slowdown ? resource.streams.value_or(0) : resource.usage.slots_used;
    }
  };

  /// Follows one resource. It counts time in records, and so keeps pace with the monitor.
  class Watch {
   public:
    void add(const Reading& reading, const Users& users, std::vector<Incident>& news);
    /// For a record that lacks the resource.
    void miss(std::vector<Incident>& news);
    /// Ends what is open.
    void close(std::vector<Incident>& news);
    const Incident* ongoing() const;

    std::uint64_t seen_in = 0;
    std::optional<Slowdowns> slowdowns;
    double open_streams = 0;

   private:
    struct Open {
      Incident incident;
      /// Records in which it was overloaded, or the brake was still at work.
      int troubled = 0;
      /// Overloaded records that tell whose the load is, and those in which it is the cluster's.
      int judged = 0;
      int own = 0;
      /// The longest calm, in records, after which the overload came back.
      int longest_lull = 0;
      /// The users' mean streams in the calm before it.
      ByUser usual{};
    };
    /// What the cluster did in a calm record.
    struct Calm {
      WallTime time;
      double streams = 0;
      double data_streams = 0;
      Work work = Work::kAny;
      ByUser users{};
    };

    Incident::Response response_in(const Reading& reading);
    void note_calm(const Reading& reading, const Users& users);
    void open(const Reading& reading);
    void note_overload(const Reading& reading, const Users& users);
    std::optional<bool> is_own_load(const Reading& reading) const;

    std::optional<Open> open_;
    /// Records since the last troubled one, and since the last that was part of an incident.
    int quiet_ = 0;
    std::optional<int> since_incident_;
    /// The latest few, and the budget in the last.
    std::vector<Calm> calms_;
    double calm_budget_ = 0;
    Growth waited_, paused_, would_pause_, would_hold_;
  };

  Reading reading_of(const Status& status, const ResourceStatus& resource) const;
  bool follows_gap(WallTime time);

  std::map<std::string, Watch> watches_;
  std::uint64_t records_ = 0;
  std::optional<WallTime> latest_;
  std::optional<Seconds> step_;
};

}  // namespace iogate

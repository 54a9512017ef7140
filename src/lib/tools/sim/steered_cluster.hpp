#pragma once

#include <set>
#include <unordered_map>

#include "monitor/costs/bookkeeper.hpp"
#include "monitor/slowdown/nodes_view.hpp"
#include "monitor/steer/steering.hpp"
#include "tools/sim/model/execution.hpp"
#include "tools/sim/model/random.hpp"

namespace iogate::sim {

/// Joins the job service's own decisions to modelled nodes and transfers.
class SteeredCluster final : public Steerer {
 public:
  /// With `uses_slots`, every copy is wrapped in iogate transfer. It starts with the costs that
  /// `earlier` has
  /// learned, if that is not null. The scenario must outlive this.
  SteeredCluster(const Scenario& scenario, bool uses_slots, const SteeredCluster* earlier);

  bool enters(Storage::Id id, const Activity& phase, Seconds now) override;
  void leaves(Storage::Id id, bool has_ended, Seconds now) override;
  void watch(const Storage& storage) override { storage_ = &storage; }
  void act(Execution& execution, Seconds now) override;
  Seconds due() const override;

  service::Steering& steering() { return steering_; }
  slowdown::NodesView& nodes_view() { return nodes_view_; }
  /// For the start or the end of a job.
  void note(Run run, Seconds now);
  /// Adds the running jobs and the costs, as the monitor publishes them once a poll interval.
  void publish(Inputs& inputs, Seconds now);

 private:
  /// A job as its node sees it.
  struct Node {
    Seconds began;
    Seconds counted_until;
    Seconds report_at;
    /// Of one stream on idle storage.
    double bytes_per_second;
    double reported_bytes = 0;
    double streams = 0;
    Activity phase{};
    /// The storage's totals for `phase` at `counted_until`.
    Storage::Totals mark{};
    double bytes = 0;
    double stream_seconds = 0;
    double wait_seconds = 0;
    bool is_paused = false;
    std::optional<service::Transfer> transfer{};
    double streams_if_granted = 0;
  };

  /// Brings the node's totals up to date.
  Node& node_at(Storage::Id id, Seconds now);
  void set_streams(Storage::Id id, double streams, Seconds now);
  void report(Storage::Id id, bool last, Seconds now);
  void answer_for_gate(Seconds now);
  void obey(Execution& execution, service::ClientId client, const service::Message& message,
            Seconds now);

  const Scenario& scenario_;
  bool uses_slots_;
  service::ReportPace pace_;
  const Storage* storage_ = nullptr;
  Seconds answer_at_{0};
  Random random_;
  service::Steering steering_;
  Bookkeeper books_;
  slowdown::NodesView nodes_view_;
  /// The calendar time of the start, which comes after an earlier pass.
  WallTime epoch_;
  std::unordered_map<Storage::Id, Node> nodes_;
  std::set<std::pair<Seconds, Storage::Id>> reports_;
};

}  // namespace iogate::sim

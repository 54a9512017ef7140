#pragma once

#include <set>
#include <unordered_map>

#include "monitor/steer/steering.hpp"
#include "tools/sim/model/execution.hpp"
#include "tools/sim/model/random.hpp"

namespace iogate::sim {

/// Joins the job service's own decisions to modelled nodes and transfers.
class SteeredCluster final : public Steerer {
 public:
  /// With `uses_slots`, every copy is wrapped in iogate transfer. The scenario must outlive this.
  SteeredCluster(const Scenario& scenario, bool uses_slots);

  bool enters(Storage::Id id, const Activity& phase, Seconds now) override;
  void leaves(Storage::Id id, bool has_ended, Seconds now) override;
  void act(Execution& execution, Seconds now) override;
  Seconds due() const override;

  service::Steering& steering() { return steering_; }

 private:
  /// A job as its node sees it.
  struct Node {
    Seconds began;
    Seconds counted_until;
    Seconds report_at;
    double streams = 0;
    double stream_seconds = 0;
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
  Seconds interval_;
  Seconds answer_at_{0};
  Random random_;
  service::Steering steering_;
  std::unordered_map<Storage::Id, Node> nodes_;
  std::set<std::pair<Seconds, Storage::Id>> reports_;
};

}  // namespace iogate::sim

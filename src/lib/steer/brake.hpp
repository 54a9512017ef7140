#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "steer/transfer_queue.hpp"

namespace iogate::service {

/// The steps that use one SE outside transfer slots, and which of them are paused.
///
/// While there is no room, the step that has lost the least of its time to pauses is paused. It
/// goes on when another has finished, or else when its pause runs out and another takes its place.
class Brake {
 public:
  struct Use {
    double streams = 0;
    /// For how much longer the step may be paused.
    Seconds allowance{0};
    /// The part of its life for which it has been paused.
    double paused_share = 0;
  };
  struct Order {
    ClientId step;
    /// 0 ends a pause.
    Seconds length;
  };

  /// With no streams, the step is forgotten.
  void update(ClientId id, const Use& use, Time now);
  /// What the step's node says. It may have refused an order, or be following another SE's.
  void confirm(ClientId id, bool is_paused, Time now);
  /// Ends the step's pause, and allows no other until the next update().
  void exempt(ClientId id, Time now);
  /// Pauses and resumes steps, so that those that run use about `allowed` streams.
  std::vector<Order> decide(double allowed, Time now);
  /// When decide() has more to do, if nothing else changes.
  Time due() const { return due_; }

  double running_streams() const { return std::max(running_streams_, 0.0); }
  double paused_streams() const { return std::max(paused_streams_, 0.0); }
  int paused_steps() const { return static_cast<int>(paused_.size()); }
  bool is_paused(ClientId id) const;

 private:
  struct Step {
    Use use;
    bool is_paused = false;
    /// When it was last paused or resumed.
    Time ordered_at = Time::min();
    Time paused_until{};
  };

  /// Adds the step to the sums and lists, or with a `sign` of -1 takes it out.
  void count(ClientId id, int sign);
  void set_paused(ClientId id, Seconds length, Time now);
  void order(ClientId id, Seconds length, Time now);

  std::unordered_map<ClientId, Step> steps_;
  /// By Use::paused_share.
  std::set<std::pair<double, ClientId>> pausable_;
  /// By the end of the pause.
  std::set<std::pair<Time, ClientId>> paused_;
  std::vector<Order> orders_;
  double running_streams_ = 0;
  double paused_streams_ = 0;
  Time due_ = Time::max();
};

}  // namespace iogate::service

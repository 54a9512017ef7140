#pragma once

namespace iogate::service {

/// Tells whether braking lowers an SE's load. If it does not, the cause lies outside the cluster,
/// and slowing jobs only harms them. The brake then rests, and tries again later.
class BrakeTrial {
 public:
  struct Poll {
    /// Occupancy::fill: the load, where 1 is the optimum.
    double fill = 0;
    /// Pauses have kept back a good part of the streams since the previous poll.
    bool has_cut = false;
    /// The brake has nothing more to take.
    bool is_at_floor = false;
    /// How many polls it may take for a change to show in the load.
    int patience = 1;
  };

  /// Call once a poll interval while the SE counts as overloaded.
  void observe(const Poll& poll);
  bool is_resting() const { return rest_left_ > 0; }

 private:
  /// About the highest load of this overload.
  double peak_ = 0;
  double latest_ = 0;
  /// The polls in a row in which a cut has not lowered it.
  int vain_polls_ = 0;
  int rest_left_ = 0;
};

}  // namespace iogate::service

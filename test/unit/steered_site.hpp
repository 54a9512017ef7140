#pragma once

#include <fmt/format.h>

#include <map>
#include <set>

#include "monitor/steer/steering.hpp"

namespace unit {

/// The job service's decisions under a fake clock, with nodes that obey at once and a gate that
/// answers four times a second.
class SteeredSite {
 public:
  using ClientId = iogate::service::ClientId;
  using Seconds = iogate::Seconds;

  struct Step {
    double streams = 1;
    uid_t uid = 1;
    /// If not given, the step is a job with its own id.
    std::optional<iogate::JobId> job{};
    bool can_be_paused = true;

    // The site fills in the rest.
    std::optional<iogate::Time> paused_at{};
    Seconds paused{0};
    Seconds longest_pause{0};
  };

  /// `keys` follow "StorageName=se1".
  explicit SteeredSite(const std::string& keys, const std::string& settings = "");

  void configure(const std::string& text, const std::string& settings = "");
  /// The service forgets all, and no client has come back yet.
  void restart();

  /// Unless it says otherwise, the transfer is in a job with its own id.
  ClientId ask(uid_t uid, iogate::service::Transfer request = {});
  void show(ClientId id, iogate::service::Progress progress);
  void end(ClientId id);
  /// Steps report, and the load is read, four times a second.
  void run(double seconds);

  double running_streams() const;
  /// With a pause that has yet to end.
  double paused_seconds(ClientId step) const;
  iogate::service::StorageStreams::Figures figures() const { return steering.figures().front(); }

  iogate::Time now{Seconds(1000)};
  iogate::service::Steering steering;
  std::function<double()> load;
  /// With this, the load is the nodes', and says how many times so many streams they see.
  std::optional<double> best;
  iogate::Overrides overrides;
  /// By connection.
  std::map<ClientId, Step> steps;
  std::set<ClientId> granted;
  std::map<ClientId, std::string> reasons;
  std::vector<std::pair<ClientId, std::string>> notices;
  /// What the gate says of each job, and has on record. By default a job has no time limit.
  std::map<iogate::JobId, iogate::Allowance> gate;
  bool gate_answers = true;

 private:
  void poll();
  void answer_for_gate();
  void decide();

  std::shared_ptr<const iogate::Config> config_;
  iogate::Time next_poll_ = now;
  iogate::Room room_;
  ClientId last_transfer_ = 1000;
};

inline constexpr const char* kMonitored = " Monitor=json Url=file:///load LoadPath=/load";

}  // namespace unit

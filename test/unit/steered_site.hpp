#pragma once

#include <fmt/core.h>

#include <map>
#include <set>

#include "steer/steering.hpp"

namespace unit {

/// The job service's decisions under a fake clock, with nodes that obey at once.
class SteeredSite {
 public:
  using ClientId = iogate::service::ClientId;
  using Seconds = iogate::Seconds;

  struct Step {
    double streams = 1;
    std::optional<Seconds> allowance = Seconds(1000);
    std::string name = "job";
    std::optional<iogate::Time> paused_at{};
    Seconds paused{0};
    Seconds longest_pause{0};
  };

  /// `keys` follow "StorageName=se1".
  explicit SteeredSite(const std::string& keys, const std::string& settings = "") {
    configure("StorageName=se1 Default=yes Mount=/se1 " + keys, settings);
  }

  void configure(const std::string& text, const std::string& settings = "") {
    steering.configure(std::make_shared<iogate::Config>(iogate::read_config(
                           "PollInterval=1\n" + text, "f", iogate::read_settings(settings, "s"))),
                       {}, now);
    decide();
  }

  /// Unless it says otherwise, the transfer is in a job with its own id.
  ClientId ask(uid_t uid, iogate::service::Transfer request = {}) {
    const ClientId id = ++last_transfer_;
    if (!request.job) request.job = id;
    steering.transfer(id, {uid, 0}, request, now);
    decide();
    return id;
  }

  void end(ClientId id) {
    granted.erase(id);
    steering.leave(id, now);
    decide();
  }

  /// Steps report, and the load is read, four times a second.
  void run(double seconds) {
    for (const iogate::Time end = now + Seconds(seconds); now < end;) {
      now += Seconds(0.25);
      for (const auto& [id, step] : steps) report(id, step);
      iogate::Inputs inputs{{}, overrides};
      if (load) inputs.readings = {{{"se1", {}, load(), {}, {}, {}, "", ""}, now}};
      steering.update(std::make_shared<const iogate::Inputs>(inputs), now, {});
      decide();
    }
  }

  double running_streams() const {
    double streams = 0;
    for (const auto& [id, step] : steps) streams += step.paused_at ? 0 : step.streams;
    return streams;
  }
  iogate::service::StorageStreams::Figures figures() const { return steering.figures().front(); }

  iogate::Time now{Seconds(1000)};
  iogate::service::Steering steering;
  std::function<double()> load;
  iogate::Overrides overrides;
  /// By job and connection, which have the same id.
  std::map<ClientId, Step> steps;
  std::set<ClientId> granted;
  std::map<ClientId, std::string> reasons;

 private:
  void report(ClientId id, const Step& step) {
    const iogate::service::PauseState pause{step.paused_at.has_value(),
                                            step.paused + (now - step.paused_at.value_or(now)),
                                            step.allowance,
                                            {{.name = step.name}}};
    const Seconds age = now.time_since_epoch() - Seconds(1000);
    steering.report(id,
                    {id,
                     0,
                     1,
                     "n",
                     false,
                     age,
                     {{"se1", 0, 0, step.streams * age.count(), 0, step.streams}},
                     pause},
                    now);
  }

  void decide() {
    for (const auto& [id, message] : steering.decide(now, {}).messages) {
      if (const auto* turn = std::get_if<iogate::service::Turn>(&message)) {
        if (turn->granted) granted.insert(id);
        reasons[id] = turn->reason;
        continue;
      }
      Step& step = steps.at(id);
      const Seconds length = now - std::exchange(step.paused_at, std::nullopt).value_or(now);
      step.paused += length;
      step.longest_pause = std::max(step.longest_pause, length);
      if (std::get<iogate::service::Pause>(message).length > Seconds(0)) step.paused_at = now;
    }
  }

  ClientId last_transfer_ = 1000;
};

inline constexpr const char* kMonitored = " Monitor=json Url=file:///load LoadPath=/load";

}  // namespace unit

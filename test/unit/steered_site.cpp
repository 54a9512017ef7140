#include "steered_site.hpp"
#include "monitor/control/room_rules.hpp"

namespace unit {

using namespace iogate;

SteeredSite::SteeredSite(const std::string& keys, const std::string& settings) {
  steering.expect_gate();
  configure("StorageName=se1 Default=yes Mount=/se1 " + keys, settings);
}

void SteeredSite::configure(const std::string& text, const std::string& settings) {
  config_ = std::make_shared<Config>(
      read_config("PollInterval=1\n" + text, "f", read_settings(settings, "s")));
  steering.configure(config_, {}, now);
  decide();
}

void SteeredSite::restart() {
  steering = {};
  granted.clear();
  steering.configure(config_, {}, now);
  steering.expect_gate();
  steering.await_holders(now);
  decide();
}

SteeredSite::ClientId SteeredSite::ask(uid_t uid, service::Transfer request) {
  const ClientId id = ++last_transfer_;
  if (!request.job) request.job = id;
  steering.transfer(id, {uid, 0}, request, now);
  decide();
  return id;
}

void SteeredSite::show(ClientId id, service::Progress progress) {
  steering.transfer(id, {}, {.progress = progress}, now);
  decide();
}

void SteeredSite::end(ClientId id) {
  granted.erase(id);
  steering.leave(id, now);
  decide();
}

void SteeredSite::run(double seconds) {
  for (const Time end = now + Seconds(seconds); now < end; decide()) {
    now = std::max(now, std::min({end, next_poll_, steering.due()}));
    if (now >= next_poll_) poll();
  }
}

void SteeredSite::poll() {
  next_poll_ = now + Seconds(0.25);
  const Seconds age = now.time_since_epoch() - Seconds(1000);
  for (const auto& [id, step] : steps) {
    const service::Traffic traffic{"se1", 0, 0, step.streams * age.count(), 0, step.streams};
    steering.report(
        id, {step.job.value_or(id), id, step.uid, "n", false, age, {traffic}, step.can_be_paused},
        now);
  }
  Inputs inputs{{}, overrides};
  if (load) {
    RoomEvidence seen{.load = load(),
                      .transfers = static_cast<double>(figures().recently_held),
                      .orders = overrides.by_resource(*config_, {}).front()};
    seen.is_felt = best.has_value();
    if (best) seen.advice = {best, "", Occupancy{.fill = load(), .best = best}};
    room_ = next_room(*config_, 0, room_, seen);
    inputs.readings = {{{.name = "se1", .room = room_}, now}};
  }
  steering.update(std::make_shared<const Inputs>(inputs), now, {});
  if (gate_answers) answer_for_gate();
}

void SteeredSite::answer_for_gate() {
  std::vector<Allowance> answers;
  for (const Delay& delay : steering.delays(now)) {
    Allowance& record = gate[delay.job];
    record.job = delay.job;
    record.uid = delay.uid;
    if (delay.run == record.run) record.lost.raise_to(delay.lost);
    answers.push_back(record);
  }
  steering.allow(answers, now);
}

double SteeredSite::running_streams() const {
  double streams = 0;
  for (const auto& [id, step] : steps) streams += step.paused_at ? 0 : step.streams;
  return streams;
}

double SteeredSite::paused_seconds(ClientId step) const {
  return (steps.at(step).paused + (now - steps.at(step).paused_at.value_or(now))).count();
}

void SteeredSite::decide() {
  for (const auto& [id, message] : steering.decide(now, {}).messages) {
    if (const auto* turn = std::get_if<service::Turn>(&message)) {
      if (turn->granted) granted.insert(id);
      reasons[id] = turn->reason;
    } else if (const auto* notice = std::get_if<service::Notice>(&message)) {
      notices.emplace_back(id, notice->text);
    } else {
      Step& step = steps.at(id);
      const Seconds length = now - std::exchange(step.paused_at, std::nullopt).value_or(now);
      step.paused += length;
      step.longest_pause = std::max(step.longest_pause, length);
      if (std::get<service::Pause>(message).length > Seconds(0)) step.paused_at = now;
    }
  }
}

}  // namespace unit

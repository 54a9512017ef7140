#include "tools/sim/model/execution.hpp"

#include <algorithm>
#include <utility>

namespace iogate::sim {

Execution::Execution(const std::vector<Job>& jobs, Storage& storage, std::vector<Steerer*> steerers)
    : jobs_(jobs), storage_(storage), steerers_(std::move(steerers)) {
  for (Steerer* steerer : steerers_) steerer->watch(storage);
}

Steerer* Execution::steerer_of(Id id) const {
  return steerers_.empty() ? nullptr : steerers_[jobs_[id].cluster];
}

void Execution::begin(Id id) {
  const Job& job = jobs_[id];
  if (job.phases.empty() && steerers_.empty()) return storage_.begin(id, job.activity);
  std::vector<Activity>& phases = progress_[id].phases = phases_of(job);
  std::ranges::reverse(phases);
  enter_phase(id);
  steer();
}

void Execution::enter_phase(Id id) {
  Steerer* steerer = steerer_of(id);
  if (steerer == nullptr || steerer->enters(id, progress_.at(id).phases.back(), storage_.now()))
    proceed(id);
}

bool Execution::finish_phase(Id id) {
  const auto found = progress_.find(id);
  if (found == progress_.end()) return true;
  found->second.phases.pop_back();
  found->second.is_on_storage = false;
  const bool has_ended = found->second.phases.empty();
  if (Steerer* steerer = steerer_of(id)) steerer->leaves(id, has_ended, storage_.now());
  if (has_ended) {
    progress_.erase(found);
  } else {
    enter_phase(id);
  }
  return has_ended;
}

void Execution::steer() {
  for (Steerer* steerer : steerers_) steerer->act(*this, storage_.now());
}

void Execution::pause(Id id) {
  Progress& job = progress_.at(id);
  if (!std::exchange(job.is_on_storage, false)) return;
  Activity& phase = job.phases.back();
  phase.runtime = storage_.remove(id);
  if (phase.file != 0) phase.file_read = phase.runtime;
}

void Execution::proceed(Id id) {
  Progress& job = progress_.at(id);
  if (!std::exchange(job.is_on_storage, true)) storage_.begin(id, job.phases.back());
}

std::optional<Seconds> Execution::next_event() {
  Seconds next = storage_.next_event().value_or(Seconds::max());
  for (const Steerer* steerer : steerers_) {
    if (!progress_.empty()) next = std::min(next, std::max(steerer->due(), storage_.now()));
  }
  return next != Seconds::max() ? std::optional(next) : std::nullopt;
}

std::vector<Execution::Id> Execution::advance(Seconds time) {
  std::vector<Id> ended;
  for (bool is_there = false; !is_there;) {
    const Seconds next = progress_.empty() ? time : std::min(next_event().value_or(time), time);
    for (const Id id : storage_.advance(next)) {
      if (finish_phase(id)) ended.push_back(id);
    }
    steer();
    is_there = next == time;
  }
  return ended;
}

}  // namespace iogate::sim

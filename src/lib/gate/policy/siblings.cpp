#include "gate/policy/siblings.hpp"

#include <cmath>
#include <utility>

#include "common/util/hash.hpp"

namespace iogate {
namespace {

using Use = Siblings::Use;

std::uint64_t array_key(JobId array) { return mix(0, array); }

/// Each change has the waiting siblings weighed again, so weights move in steps.
double step_at(double weight) {
  return weight < 0.2 ? 0.01 : 0.05 * std::max(1.0, std::floor(weight));
}

double weight_on(const std::vector<Use>& uses, ResourceId storage) {
  const auto found = std::ranges::find(uses, storage, &Use::storage);
  return found != uses.end() ? found->weight : 0;
}

/// Whether each weight of `uses` is less than a step from that of `others`.
bool is_near(const std::vector<Use>& uses, const std::vector<Use>& others) {
  return std::ranges::all_of(uses, [&](const Use& use) {
    return std::abs(use.weight - weight_on(others, use.storage)) < step_at(use.weight);
  });
}

}  // namespace

const Siblings::Estimate* Siblings::find(JobId array, std::uint64_t kind) const {
  if (groups_.empty() || kind == 0) return nullptr;
  for (const std::uint64_t key : {array_key(array), kind}) {
    const auto found = groups_.find(key);
    if (found != groups_.end() && found->second.estimate.version != 0)
      return &found->second.estimate;
  }
  return nullptr;
}

std::uint32_t Siblings::version(JobId array, std::uint64_t kind) const {
  const Estimate* estimate = find(array, kind);
  return estimate != nullptr ? estimate->version : 0;
}

void Siblings::add(JobId array, std::uint64_t kind, const std::vector<Use>& uses) {
  const auto add_to = [&uses](Group& group) {
    ++group.jobs;
    for (const Use& use : uses) {
      const auto sum = std::ranges::find(group.sums, use.storage, &Use::storage);
      (sum != group.sums.end() ? *sum : group.sums.emplace_back(Use{use.storage})).weight +=
          use.weight;
    }
  };
  if (kind == 0) return;
  add_to(groups_[kind]);
  if (array != 0) add_to(groups_[array_key(array)]);
}

void Siblings::conclude(Time now, Seconds life) {
  for (auto& [key, group] : groups_) {
    if (group.jobs == 0) continue;
    revise(group);
    group.concluded_at = now;
  }
  std::erase_if(groups_, [&](const auto& entry) { return entry.second.concluded_at + life < now; });
}

void Siblings::revise(Group& group) {
  std::vector<Use> means = std::exchange(group.sums, {});
  const int jobs = std::exchange(group.jobs, 0);
  for (Use& use : means) use.weight /= jobs;
  Estimate& estimate = group.estimate;
  if (estimate.version != 0 && is_near(means, estimate.uses) && is_near(estimate.uses, means))
    return;
  double total = 0;
  for (Use& use : means) {
    use.weight = std::round(use.weight / step_at(use.weight)) * step_at(use.weight);
    total += use.weight;
  }
  std::erase_if(means, [](const Use& use) { return use.weight == 0; });
  std::ranges::stable_sort(means, std::greater(), &Use::weight);
  estimate = {std::move(means), total, ++last_version_};
}

}  // namespace iogate

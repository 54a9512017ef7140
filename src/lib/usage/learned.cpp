#include "usage/learned.hpp"

#include <bit>
#include <cmath>

#include "util/hash.hpp"

namespace iogate {
namespace {

constexpr std::size_t kUsersToShare = 3;

/// Coarse steps keep every ending job from having the queue weighed again.
double rounded(double weight) {
  constexpr double kSteps = 20;
  return std::round(weight * kSteps) / kSteps;
}

}  // namespace

LearnedWeights::LearnedWeights(const UsageStore& store, const Config& config) {
  if (config.learn.mode == Learn::kNo) return;
  std::map<JobClass, std::vector<double>> by_user;
  for (const auto& [key, history] : store.classes()) {
    const Estimate found = estimate(history.jobs, config);
    if (found.jobs < config.learn.min_jobs) continue;
    Lesson& lesson = own_[key];
    lesson.weight = rounded(found.measured.value_or(0));
    const bool wrong = found.tags == TagVerdict::kTooLow || found.tags == TagVerdict::kTooHigh;
    if (wrong && config.learn.mode == Learn::kCorrect) lesson.mistake = found.tags;
    by_user[key.jobs].push_back(lesson.weight);
  }
  for (const auto& [jobs, weights] : by_user) {
    if (weights.size() >= kUsersToShare) shared_[jobs] = median(weights).value_or(0);
  }
  set_stamps(config.default_weight);
}

void LearnedWeights::set_stamps(double default_weight) {
  for (const auto& [key, lesson] : own_) {
    if (lesson.weight != default_weight || lesson.mistake) stamps_[key.jobs.name] = 0;
  }
  for (const auto& [key, lesson] : own_) {
    const auto stamp = stamps_.find(key.jobs.name);
    if (stamp == stamps_.end()) continue;
    for (const std::uint64_t part :
         {std::uint64_t{key.uid}, stable_hash(key.jobs.vo), stable_hash(key.jobs.job_type),
          std::bit_cast<std::uint64_t>(lesson.weight),
          static_cast<std::uint64_t>(lesson.mistake.value_or(TagVerdict::kRight))}) {
      stamp->second = mix(stamp->second, part);
    }
  }
}

std::optional<double> LearnedWeights::weight(const UserClass& key) const {
  if (const auto own = own_.find(key); own != own_.end()) return own->second.weight;
  if (const auto shared = shared_.find(key.jobs); shared != shared_.end()) return shared->second;
  return std::nullopt;
}

std::optional<double> LearnedWeights::correction(const UserClass& key, double declared) const {
  const auto own = own_.find(key);
  if (own == own_.end()) return std::nullopt;
  const auto [weight, mistake] = own->second;
  const bool repeated = (mistake == TagVerdict::kTooLow && weight - declared > kTagTolerance) ||
                        (mistake == TagVerdict::kTooHigh && declared - weight > kTagTolerance);
  return repeated ? std::optional(weight) : std::nullopt;
}

std::uint64_t LearnedWeights::stamp(std::string_view job_name) const {
  const auto found = stamps_.find(name_pattern(job_name));
  return found == stamps_.end() ? 0 : found->second;
}

}  // namespace iogate

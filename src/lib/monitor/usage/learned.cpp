#include "monitor/usage/learned.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/kinds/random_word.hpp"
#include "common/util/hash.hpp"
#include "monitor/usage/family.hpp"

namespace iogate {
namespace {

constexpr std::size_t kUsersToShare = 3;
/// Fewer names than this that differ in one word are as likely the steps of one workflow.
constexpr std::size_t kNamesInFamily = 8;

/// Coarse steps keep every ending job from having the queue weighed again.
double rounded(double weight) {
  constexpr double kSteps = 20;
  return std::round(weight * kSteps) / kSteps;
}

bool is_family(std::string_view name) { return name.find('*') != std::string_view::npos; }

bool is_separator(char c) { return !is_in_word(c) && c != '*'; }

std::string first_word(std::string_view name) {
  const auto* begin = std::ranges::find_if_not(name, is_separator);
  return {begin, std::find_if(begin, name.end(), is_separator)};
}

std::string last_word(std::string_view name) {
  const auto end = std::find_if_not(name.rbegin(), name.rend(), is_separator);
  return {std::find_if(end, name.rend(), is_separator).base(), end.base()};
}

/// The median, if four in five are near it. Names that behave differently are different work.
std::optional<double> agreed(const std::vector<double>& weights) {
  const double middle = median(weights).value_or(0);
  const auto near = std::ranges::count_if(
      weights, [middle](double weight) { return std::abs(weight - middle) <= kTagTolerance; });
  return 5 * near >= 4 * std::ssize(weights) ? std::optional(middle) : std::nullopt;
}

}  // namespace

LearnedWeights::LearnedWeights(const UsageStore& store, const Config& config) {
  if (config.learn.mode == Learn::kNo) return;
  std::map<JobClass, std::vector<double>> by_user;
  for (const auto& [key, history] : store.classes()) {
    // The names that were folded into a family's class may disagree.
    if (is_family(key.jobs.name)) continue;
    const Estimate found = estimate(history.jobs, config);
    if (found.jobs < config.learn.min_jobs) continue;
    Lesson& lesson = own_[key];
    lesson.weight = rounded(found.slots_per_cpu.value_or(0));
    const double cpu_bound = config.settings.cpu_bound;
    lesson.denies_boost =
        lesson.weight <= cpu_bound && (found.declared > cpu_bound || !config.rules.empty());
    const bool wrong = found.tags == TagVerdict::kTooLow || found.tags == TagVerdict::kTooHigh;
    if (wrong && config.learn.mode == Learn::kCorrect) lesson.mistake = found.tags;
    by_user[key.jobs].push_back(lesson.weight);
    if (history.is_inherited()) inherited_.insert(key.jobs);
  }
  for (const auto& [jobs, weights] : by_user) {
    if (weights.size() >= kUsersToShare) shared_[jobs] = median(weights).value_or(0);
  }
  learn_families(store, config);
  set_stamps(config.default_weight);
}

void LearnedWeights::learn_families(const UsageStore& store, const Config& config) {
  std::map<UserClass, std::vector<double>> families;
  for (const auto& [key, history] : store.classes()) {
    if (!is_one_off(key.jobs, history)) continue;
    const std::optional<double> measured = estimate(history.jobs, config).slots_per_cpu;
    if (!measured) continue;
    for (std::string& name : families_of(key.jobs.name)) {
      families[{key.uid, {key.jobs.vo, key.jobs.job_type, std::move(name)}}].push_back(*measured);
    }
  }
  for (const auto& [key, weights] : families) {
    if (weights.size() < kNamesInFamily || std::ssize(weights) < config.learn.min_jobs) continue;
    if (const std::optional<double> weight = agreed(weights)) own_[key].weight = rounded(*weight);
  }
}

void LearnedWeights::set_stamps(double default_weight) {
  bool any_matters = false;
  for (const auto& [key, lesson] : own_) {
    const std::string& name = key.jobs.name;
    const std::string first = first_word(name);
    Stamp& stamp =
        !is_family(name) ? stamps_[name] : family_stamps_[first == "*" ? last_word(name) : first];
    stamp.matters =
        stamp.matters || lesson.weight != default_weight || lesson.mistake || lesson.denies_boost;
    any_matters = any_matters || stamp.matters;
    for (const std::uint64_t part :
         {std::uint64_t{key.uid}, stable_hash(key.jobs.vo), stable_hash(key.jobs.job_type),
          stable_hash(name), std::uint64_t{inherited_.count(key.jobs)},
          std::bit_cast<std::uint64_t>(lesson.weight),
          static_cast<std::uint64_t>(lesson.mistake.value_or(TagVerdict::kRight))}) {
      stamp.hash = mix(stamp.hash, part);
    }
  }
  if (any_matters) return;
  stamps_.clear();
  family_stamps_.clear();
}

UserClass LearnedWeights::teacher(UserClass key, std::string_view job_name) const {
  if (own_.contains(key)) return key;
  UserClass other = key;
  if (!inherited_.empty()) other.jobs.name = inherited_name_of_job(job_name);
  const bool inherits = inherited_.contains(other.jobs);
  if (inherits && own_.contains(other)) return other;
  if (shared_.contains(key.jobs)) return key;
  if (inherits && shared_.contains(other.jobs)) return other;
  if (family_stamps_.empty()) return key;
  for (std::string& family : families_of(key.jobs.name)) {
    other.jobs.name = std::move(family);
    if (own_.contains(other)) return other;
  }
  return key;
}

std::optional<double> LearnedWeights::weight(const UserClass& key) const {
  if (const auto own = own_.find(key); own != own_.end()) return own->second.weight;
  if (const auto shared = shared_.find(key.jobs); shared != shared_.end()) return shared->second;
  return std::nullopt;
}

std::optional<double> LearnedWeights::correction(const UserClass& key, double declared) const {
  const auto own = own_.find(key);
  if (own == own_.end()) return std::nullopt;
  const double weight = own->second.weight;
  const std::optional<TagVerdict> mistake = own->second.mistake;
  const bool repeated = (mistake == TagVerdict::kTooLow && weight - declared > kTagTolerance) ||
                        (mistake == TagVerdict::kTooHigh && declared - weight > kTagTolerance);
  return repeated ? std::optional(weight) : std::nullopt;
}

std::uint64_t LearnedWeights::stamp(std::string_view job_name, std::string_view comment) const {
  const std::string name = class_name(job_name, comment);
  Stamp sum{stable_hash(name), false};
  const auto add = [&sum](const Stamps& stamps, const std::string& key) {
    const auto found = stamps.find(key);
    if (found == stamps.end()) return;
    sum = {mix(sum.hash, found->second.hash), sum.matters || found->second.matters};
  };
  add(stamps_, name);
  if (!inherited_.empty()) add(stamps_, inherited_name_of_job(job_name));
  if (!family_stamps_.empty()) {
    add(family_stamps_, first_word(name));
    add(family_stamps_, last_word(name));
  }
  return sum.matters ? sum.hash : 0;
}

}  // namespace iogate

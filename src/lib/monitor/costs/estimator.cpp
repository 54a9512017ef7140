#include "monitor/costs/estimator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/kinds/family.hpp"
#include "common/util/quantile.hpp"

namespace iogate {
namespace {

/// In poll intervals: how long the cost of an array lasts, or that of a class with too few ended
/// runs. A wave of jobs can end all at once, just before the next would start.
constexpr double kProvisionalLife = 60;
constexpr std::size_t kUsersToShare = 3;
/// Fewer names than this that differ in one word are as likely the steps of one workflow.
constexpr std::size_t kNamesInFamily = 8;
/// A sample may be run again once, after a failure.
constexpr std::size_t kRunsOfOneOff = 2;

/// Each change has the waiting jobs weighed again, so figures move in steps.
double step_at(double figure) {
  return figure < 0.2 ? 0.01 : 0.05 * std::max(1.0, std::floor(figure));
}

double settled(double figure, double published) {
  const double step = step_at(figure);
  return std::abs(figure - published) < step ? published : std::round(figure / step) * step;
}

void settle(Cost& cost, const Cost& published) {
  for (Cost::Use& use : cost.uses) {
    const auto before = std::ranges::find(published.uses, use.resource, &Cost::Use::resource);
    use.streams = settled(use.streams, before != published.uses.end() ? before->streams : -1);
  }
  if (!cost.opening) return;
  const Cost::Opening before = published.opening.value_or(Cost::Opening{});
  cost.opening->streams = settled(cost.opening->streams, before.streams);
  cost.opening->length = Seconds(settled(cost.opening->length.count(), before.length.count()));
  cost.opening->crowd = std::round(cost.opening->crowd);
}

/// The lower of two middle ones: it takes a majority to make a class heavy.
Cost median_of(std::vector<const Cost*> costs) {
  const Cost* middle = quantile(std::move(costs), 0.5, &Cost::streams);
  return {.uses = middle->uses, .opening = middle->opening, .keeps_tags = true};
}

}  // namespace

bool CostEstimator::observe(const RunRecord& record, const Config& config, WallTime now) {
  if (!record.has_class) return false;
  const Run& run = record.run;
  const auto tell = [&](Group& group) {
    group.is_changed = true;
    const bool is_kept = group.witnesses.observe(record, config);
    if (is_kept || !run.ended) group.used_at = std::max(group.used_at, run.ended.value_or(now));
    return is_kept;
  };
  if (run.array != 0)
    tell(groups_
             .try_emplace(array_key(run.kind.uid, run.array),
                          Group{Witnesses(false), std::nullopt, cost_key(run.kind)})
             .first->second);
  auto found = groups_.find(cost_key(run.kind));
  if (found == groups_.end())
    found = groups_
                .emplace(cost_key(run.kind),
                         Group{Witnesses(is_nameless(run.kind.jobs.name)), run.kind})
                .first;
  return tell(found->second);
}

void CostEstimator::reconsider() {
  for (auto& [key, group] : groups_) group.is_changed = true;
  costs_.reset();
}

bool CostEstimator::is_done_reading(const RunRecord& record) const {
  const auto found = groups_.find(cost_key(record.run.kind));
  if (!record.opening || found == groups_.end() || !found->second.witnesses.read_only_at_start())
    return false;
  double later = 0;
  for (const RunRecord::Use& use : record.uses)
    later += use.total.stream_seconds - use.opening_seconds + use.slot_seconds;
  // One second of reading is enough to prove its kind wrong, however long it has computed.
  return later < std::min(1.0, kNegligibleStreams * record.wall.count());
}

bool CostEstimator::undercuts_its_class(const Group& array, const Config& config) const {
  const auto kind = groups_.find(array.class_key);
  return kind != groups_.end() && kind->second.is_published && kind->second.cost && array.cost &&
         kind->second.cost->streams() > array.cost->streams() && array.witnesses.are_young(config);
}

bool CostEstimator::revise(Group& group, const Config& config, WallTime now) {
  bool has_changed = false;
  if (std::exchange(group.is_changed, false)) {
    std::optional<Cost> cost = group.witnesses.cost(config);
    if (cost) settle(*cost, group.cost.value_or(Cost{}));
    has_changed = std::exchange(group.cost, cost) != cost;
  }
  const Witnesses& runs = group.witnesses;
  const bool lasts = runs.running() > 0 ||
                     now < group.used_at + kProvisionalLife * config.poll_interval ||
                     (group.kind && static_cast<int>(runs.ended()) >= config.learn.min_jobs);
  const bool counts = lasts && (group.kind || !undercuts_its_class(group, config));
  return std::exchange(group.is_published, counts) != counts || has_changed;
}

std::shared_ptr<const Costs> CostEstimator::costs(const Config& config, WallTime now) {
  const std::size_t forgotten = std::erase_if(groups_, [&](const auto& entry) {
    const Group& group = entry.second;
    const Seconds life =
        group.kind ? config.learn.max_age : kProvisionalLife * config.poll_interval;
    return group.witnesses.running() == 0 && now > group.used_at + life;
  });
  make_room();
  bool has_changed = !costs_ || forgotten > 0;
  for (auto& [key, group] : groups_) has_changed = revise(group, config, now) || has_changed;
  if (!has_changed) return costs_;

  Costs costs;
  for (const auto& [key, group] : groups_) {
    if (group.cost && group.is_published) costs.add(key, *group.cost);
  }
  lend(config, costs);
  costs_ = std::make_shared<const Costs>(std::move(costs));
  return costs_;
}

void CostEstimator::make_room() {
  if (groups_.size() <= kMostClasses) return;
  // For each user, the classes in the order in which they are worth keeping.
  std::map<std::uint32_t, std::vector<std::tuple<bool, WallTime, CostKey>>> by_user;
  for (const auto& [key, group] : groups_) {
    if (group.kind && group.witnesses.running() == 0)
      by_user[group.kind->uid].emplace_back(group.witnesses.ended() > kRunsOfOneOff, group.used_at,
                                            key);
  }
  std::vector<std::pair<std::size_t, CostKey>> by_place;
  for (auto& [uid, classes] : by_user) {
    std::ranges::sort(classes, std::greater());
    for (std::size_t place = 0; place < classes.size(); ++place)
      by_place.emplace_back(place, std::get<2>(classes[place]));
  }
  std::ranges::sort(by_place);
  for (std::size_t i = kMostClasses; i < by_place.size(); ++i) groups_.erase(by_place[i].second);
}

void CostEstimator::lend(const Config& config, Costs& costs) const {
  std::unordered_map<CostKey, std::vector<const Cost*>> of_users;
  std::unordered_map<CostKey, std::vector<const Cost*>> of_names;
  for (const auto& [key, group] : groups_) {
    const Witnesses& runs = group.witnesses;
    if (!group.kind || !group.cost || is_nameless(group.kind->jobs.name)) continue;
    if (static_cast<int>(runs.ended()) >= config.learn.min_jobs)
      of_users[cost_key({kEveryUser, group.kind->jobs})].push_back(&*group.cost);
    if (runs.ended() + runs.running() > kRunsOfOneOff) continue;
    UserClass family = *group.kind;
    for (std::string& name : families_of(group.kind->jobs.name)) {
      family.jobs.name = std::move(name);
      of_names[cost_key(family)].push_back(&*group.cost);
    }
  }
  // No one user decides what another's jobs cost.
  for (const auto& [key, lent] : of_users) {
    if (lent.size() >= kUsersToShare) costs.add_borrowed(key, median_of(lent));
  }
  for (const auto& [key, lent] : of_names) {
    if (lent.size() < kNamesInFamily || std::ssize(lent) < config.learn.min_jobs) continue;
    Cost usual = median_of(lent);
    // Names that behave differently are different work.
    const auto alike = std::ranges::count_if(lent, [&](const Cost* cost) {
      return std::abs(cost->streams() - usual.streams()) <=
             kTagTolerance * std::max(usual.streams(), 1.0);
    });
    if (5 * alike >= 4 * std::ssize(lent)) costs.add_borrowed(key, std::move(usual));
  }
}

}  // namespace iogate

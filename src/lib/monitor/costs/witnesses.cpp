#include "monitor/costs/witnesses.hpp"

#include <algorithm>
#include <iterator>

#include "common/state/live_jobs.hpp"
#include "common/util/quantile.hpp"
#include "monitor/costs/tag_verdict.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMostRunning = 100;
constexpr std::size_t kNamelessRuns = 3;
/// No job keeps its slots for less time than this, however soon its script ends.
constexpr Seconds kShortestLife{0.25};
/// Two runs of one kind differ by this much without either being lighter.
constexpr double kAsHeavy = 0.9;
/// The openings of so many runs give its usual length.
constexpr std::size_t kOpeningsHeeded = 5;
/// Pacing a lighter opening would cost more than it saves.
constexpr double kLeastOpeningSeconds = 0.5;

double sum_of(const std::map<std::string, double>& streams) {
  double sum = 0;
  for (const auto& [resource, value] : streams) sum += value;
  return sum;
}

double opening_seconds_of(const Witness& run) {
  double sum = 0;
  for (const Witness::Use& use : run.uses) sum += use.opening_seconds;
  return sum;
}

/// Null if the SE's metadata is charged to the SE itself.
const std::string* metadata_resource(const Config& config, const std::string& storage) {
  const std::optional<ResourceId> own = config.find_storage(storage);
  const std::optional<ResourceId> apart = own ? config.resources[*own].metadata_at : std::nullopt;
  return apart ? &config.resources[*apart].name : nullptr;
}

}  // namespace

Witness::Witness(const RunRecord& record)
    : life(record.life()),
      opening(record.opening),
      declared(record.run.declared),
      cpus(record.run.cpus),
      has_ended(record.run.ended.has_value()),
      has_failed(record.run.has_failed) {
  for (const RunRecord::Use& use : record.uses) {
    // Transfer slots keep their own pace, whenever in its life a job asks for them.
    if (use.slot_seconds > 0) opening.reset();
    const double stream_seconds = std::max(use.total.stream_seconds - use.slot_seconds, 0.0) +
                                  use.slot_seconds / kTransfersPerSlot;
    if (stream_seconds > 0)
      uses.push_back({use.storage, stream_seconds, use.opening_seconds,
                      std::min(use.total.metadata_seconds, stream_seconds)});
  }
}

bool Witnesses::observe(const RunRecord& record, const Config& config) {
  const Runs::key_type key{record.run.started, record.id};
  Witness run(record);
  if (const auto known = running_.extract(key)) run.crowd = known.mapped().crowd;
  if (const auto known = ended_.extract(key)) {
    run.crowd = known.mapped().crowd;
    find_habit();
  }
  if (!run.has_ended) {
    running_.emplace(key, std::move(run));
    return false;
  }
  if (run.life == Seconds(0)) return false;
  if (!record.teaches && !is_telling(run, config)) {
    double mean = 0;
    for (const auto& [start, other] : ended_)
      mean += sum_of(streams_of(other, config)) / static_cast<double>(ended_.size());
    if (sum_of(streams_of(run, config)) <= std::max(kAsHeavy * mean, kNegligibleStreams))
      return false;
  }
  ended_.emplace(key, std::move(run));
  if (ended_.size() > kJobsPerClass) ended_.erase(ended_.begin());
  find_habit();
  return true;
}

void Witnesses::find_habit() {
  habit_ = {};
  if (ended_.empty()) return;
  const auto count = static_cast<double>(ended_.size());
  Seconds later{0};
  for (const auto& [start, run] : ended_) {
    habit_.life += run.life / count;
    habit_.opening += run.opening.value_or(run.life) / count;
    if (!run.opening) continue;
    later += run.life - *run.opening;
    for (const Witness::Use& use : run.uses)
      habit_.later_streams[use.storage] += use.stream_seconds - use.opening_seconds;
  }
  for (auto& [storage, streams] : habit_.later_streams)
    streams /= std::max(later, kShortestLife).count();
}

bool Witnesses::read_only_at_start() const {
  return !is_nameless_ && 2 * habit_.opening < habit_.life &&
         sum_of(habit_.later_streams) < kNegligibleStreams / 2;
}

bool Witnesses::are_young(const Config& config) const {
  return ended_.empty() && std::ranges::all_of(running_, [&](const auto& entry) {
           return entry.second.life < config.poll_interval;
         });
}

bool Witnesses::is_telling(const Witness& run, const Config& config) const {
  if (run.has_failed) return false;
  if (ended_.empty()) return run.life >= config.learn.min_time;
  if (run.has_ended && !is_nameless_ && run.life < habit_.life / 10) return false;
  return run.life >= std::min(config.learn.min_time, habit_.life / 2);
}

/// By resource: the run's mean streams over its whole life, as far as that can be foreseen.
std::map<std::string, double> Witnesses::streams_of(const Witness& run,
                                                    const Config& config) const {
  const Seconds usual_life = is_nameless_ ? Seconds(0) : habit_.life;
  Seconds life = run.has_ended ? std::max(run.life, kShortestLife) : run.life;
  // A job that has just begun is mostly start-up.
  if (!run.has_ended && (ended_.empty() || !is_telling(run, config)))
    life = std::max(life, config.poll_interval);
  std::map<std::string, double> seconds;
  for (const Witness::Use& use : run.uses) seconds[use.storage] = use.stream_seconds;

  if (!run.has_ended && run.opening && run.life < usual_life) {
    // It will go on as it has since its opening, or as the ended runs did if that is more.
    std::map<std::string, double> later = habit_.later_streams;
    const Seconds so_far = std::max(run.life - *run.opening, config.poll_interval);
    for (const Witness::Use& use : run.uses) {
      later[use.storage] =
          std::max(later[use.storage], (use.stream_seconds - use.opening_seconds) / so_far.count());
      seconds[use.storage] = use.opening_seconds;
    }
    for (const auto& [storage, streams] : later)
      seconds[storage] += streams * (usual_life - *run.opening).count();
    life = usual_life;
  } else if (run.has_ended && !is_telling(run, config)) {
    // All that it shows is that a whole run does at least this much.
    life = std::max(life, usual_life);
  }

  std::map<std::string, double> streams;
  for (const auto& [storage, total] : seconds) streams[storage] = total / life.count();
  for (const Witness::Use& use : run.uses) {
    const std::string* apart =
        use.metadata_seconds > 0 ? metadata_resource(config, use.storage) : nullptr;
    if (apart == nullptr) continue;
    streams[*apart] = streams[use.storage] * use.metadata_seconds / use.stream_seconds;
    streams[use.storage] -= streams[*apart];
  }
  return streams;
}

/// The running ones that count, and then ended ones up to kJobsPerClass in all.
std::vector<const Witness*> Witnesses::choose(const Config& config) const {
  std::vector<const Witness*> chosen;
  std::vector<const Witness*> young;
  for (auto at = running_.rbegin();
       at != running_.rend() && chosen.size() < (is_nameless_ ? kNamelessRuns : kMostRunning);
       ++at) {
    const Witness& run = at->second;
    // While it reads as its kind does at the start, it shows nothing new.
    const bool is_opening = !run.opening && !is_nameless_ && 2 * habit_.opening < habit_.life &&
                            run.life < 2 * habit_.opening + config.poll_interval;
    if (run.life == Seconds(0) || is_opening) continue;
    if (is_telling(run, config)) {
      chosen.push_back(&run);
    } else if (young.size() < kJobsPerClass) {
      young.push_back(&run);
    }
  }
  const std::size_t enough = is_nameless_ ? (chosen.empty() ? kNamelessRuns : 0) : kJobsPerClass;
  for (auto at = ended_.rbegin(); at != ended_.rend() && chosen.size() < enough; ++at)
    chosen.push_back(&at->second);

  double mean = 0;
  for (const Witness* run : chosen)
    mean += sum_of(streams_of(*run, config)) / static_cast<double>(chosen.size());
  std::ranges::copy_if(young, std::back_inserter(chosen), [&](const Witness* run) {
    return sum_of(streams_of(*run, config)) > std::max(mean, kNegligibleStreams);
  });
  return chosen;
}

/// How many runs were in their openings, on average, during one that lasted `length`.
double Witnesses::crowd_at(WallTime start, Seconds length) const {
  double crowd = 0;
  for (const Runs* runs : {&running_, &ended_}) {
    for (auto at = runs->lower_bound({start - length, 0});
         at != runs->end() && at->first.first < start + length; ++at)
      crowd += 1 - std::chrono::abs(at->first.first - start) / length;
  }
  return crowd;
}

std::optional<Cost::Opening> Witnesses::find_opening(const Config& config, double mean_streams) {
  std::vector<std::pair<Seconds, const Witness*>> latest;
  for (Runs* runs : {&running_, &ended_}) {
    for (auto at = runs->rbegin(); at != runs->rend() && latest.size() < kOpeningsHeeded; ++at) {
      Witness& run = at->second;
      if (!run.opening) continue;
      if (*run.opening > Seconds(0))
        run.crowd = std::max(run.crowd, crowd_at(at->first.first, *run.opening));
      latest.emplace_back(*run.opening, &run);
    }
    // Those that run show the storage as it is now.
    if (!latest.empty()) break;
  }
  if (latest.empty()) return std::nullopt;
  const auto [length, usual] = quantile(latest, 0.5);
  const double stream_seconds = opening_seconds_of(*usual);
  if (stream_seconds < kLeastOpeningSeconds || length == Seconds(0)) return std::nullopt;
  const double streams = stream_seconds / length.count();
  if (streams < 2 * mean_streams) return std::nullopt;

  const Witness::Use& heaviest =
      *std::ranges::max_element(usual->uses, {}, &Witness::Use::opening_seconds);
  const std::string* apart = 2 * heaviest.metadata_seconds > heaviest.stream_seconds
                                 ? metadata_resource(config, heaviest.storage)
                                 : nullptr;
  return Cost::Opening{apart != nullptr ? *apart : heaviest.storage, streams, length,
                       streams * usual->crowd};
}

std::optional<Cost> Witnesses::cost(const Config& config) {
  const std::vector<const Witness*> chosen = choose(config);
  if (chosen.empty()) return std::nullopt;
  std::map<std::string, double> means;
  std::vector<double> tag_errors;
  for (const Witness* run : chosen) {
    const std::map<std::string, double> streams = streams_of(*run, config);
    for (const auto& [resource, value] : streams)
      means[resource] += value / static_cast<double>(chosen.size());
    if (run->declared)
      tag_errors.push_back(std::min(sum_of(streams) / run->cpus, 1.0) - *run->declared);
  }
  Cost cost;
  for (const auto& [resource, streams] : means) cost.uses.push_back({resource, streams});
  std::ranges::stable_sort(cost.uses, std::greater(), &Cost::Use::streams);
  cost.opening = find_opening(config, cost.streams());
  const TagVerdict tags = judge_tags(tag_errors, 1);
  cost.keeps_tags = tags == TagVerdict::kRight || tags == TagVerdict::kMixed;
  cost.is_provisional = !chosen.front()->has_ended || std::ssize(ended_) < config.learn.min_jobs;
  return cost;
}

}  // namespace iogate

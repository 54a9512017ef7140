#include "monitor/control/by_nodes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::control {
namespace {

/// Fewer streams than this have no speed to speak of.
constexpr double kLeastStreams = 0.5;
/// An SE is quiet while its streams, times their slowdown, are under this part of those reached.
constexpr double kQuietPart = 0.5;
/// Calm streams double until a batch has so many. Jobs cannot be recalled, so from then on a batch
/// adds only a part.
constexpr double kLargestDoubling = 16;
constexpr double kGrowth = 1.25;
/// The least that shows through the error of a point.
constexpr double kProbe = 1.1;
/// On a plateau a probe goes on to where a loss is expected, since a slow rise shows only so.
constexpr double kWidestProbe = 2;
constexpr double kLossOfProbe = 0.2;
/// A job is IO-bound from a tenth of a stream.
constexpr double kMostSlotsPerStream = 10;
/// Each is a change in one interval.
constexpr double kMeanGain = 0.5;
constexpr double kChargeGrowth = 1.3;
constexpr double kMarginGrowth = 1.1;
/// The same for both, while the jobs use less than this part of their batch.
constexpr double kUnusedGrowth = 2;
constexpr double kUnused = 0.25;
/// After a collapse: the optimum's growth in one interval, as a logarithm and as a part of the way
/// back, and the intervals without a probe.
constexpr double kLeastRise = 0.03;
constexpr double kApproach = 0.3;
constexpr double kRest = 12;
/// Without a slowdown, jobs are held for at most so many intervals to see what fewer streams do.
constexpr double kLongestTrial = 12;

}  // namespace

NodesController::NodesController(const Config& config, const ResourceConfig& own)
    : least_(std::min(own.control.min_slots, own.slots.value_or(kVast))),
      most_(own.slots.value_or(kVast)),
      first_batch_(own.control.initial_slots),
      pace_(service::report_pace(config)) {}

Advice NodesController::update(const Observation& observation, Time now) {
  if (!observation.felt) return {std::nullopt, "the nodes give no reading"};
  const slowdown::Felt& felt = *observation.felt;
  const Usage usage = observation.usage.value_or(Usage{});
  const Seconds passed = now - std::exchange(updated_, now).value_or(now);
  const double part_of_interval = std::min(passed / pace_.interval, 1.0);

  if (felt.is_stalled) return wait_for_answers(felt, usage, part_of_interval);
  stalled_for_ = 0;
  if (felt.crowd >= kLeastStreams && tells_of_peak(felt, usage)) {
    fitted_speed_ = felt.speed;
    estimator_.add({felt.crowd, felt.crowd * felt.speed}, usage.held_for_budget > 0);
    weigh_evidence(felt, usage.held_for_budget > 0);
  }
  const double gain = 1 - std::pow(1 - kMeanGain, part_of_interval);
  mean_streams_ = std::lerp(mean_streams_, felt.streams, gain);
  mean_slots_ = std::lerp(mean_slots_, usage.slots_used, gain);

  follow_optimum(felt, usage.held_for_budget > 0 ? part_of_interval : 0);
  const double best = aim(usage);
  downward_.update(felt, optimum_, usage.held_for_budget > 0, part_of_interval);
  const double batch = downward_.streams().value_or(next_batch(best));
  const double streams = std::min(best, batch);
  if (batch < reached_ && usage.held_for_budget > 0) tried_for_ += part_of_interval;
  follow_charges(usage, mean_streams_ / streams, batch < best && felt.streams < kUnused * batch,
                 part_of_interval);
  // The gate rounds down to whole jobs.
  const double budget = streams * slots_per_stream_ + std::min(usage.mean_cost(), streams) / 2;
  const double room =
      std::min(best * margin_, batch * std::max(margin_ / kOverfull, 1.0)) - felt.streams;
  // A job takes a moment from its start to its first read, and another to report it.
  const Occupancy occupancy{felt.streams / best, std::max(room, least_ - usage.slots_used),
                            pace_.shortest * 1.5, best};
  return {std::clamp(budget, least_, most_), explain(best, batch), occupancy, {}, batch < best};
}

/// An outage says nothing about the curve. The streams that wait may never be answered, so a new
/// job shows whether the server is back.
Advice NodesController::wait_for_answers(const slowdown::Felt& felt, const Usage& usage,
                                         double part_of_interval) {
  if (std::exchange(started_, usage.started) != usage.started) stalled_for_ = 0;
  stalled_for_ += part_of_interval;
  const double room = stalled_for_ >= kLongestTrial ? 1 : 0;
  return {std::clamp(std::max(usage.slots_used, felt.streams) + 1, least_, most_),
          fmt::format("no stream gets an answer, so one job is tried every {:g} s",
                      (kLongestTrial * pace_.interval).count()),
          Occupancy{1, room, pace_.interval},
          {},
          true};
}

/// On a quiet night, other clients move the speed of a few streams up and down. The fit would put
/// the peak at those few, and the next storm would find nothing known.
bool NodesController::tells_of_peak(const slowdown::Felt& felt, const Usage& usage) const {
  const bool is_quiet =
      usage.held_for_budget == 0 && felt.crowd * felt.slowdown < kQuietPart * reached_;
  return !is_quiet || felt.speed > slowdown::kCalm * fitted_speed_;
}

void NodesController::weigh_evidence(const slowdown::Felt& felt, bool is_wanted) {
  fewest_seen_ = std::min(fewest_seen_.value_or(kVast), felt.crowd);
  if (tried_for_ == 0) speed_before_trial_ = felt.speed;
  // Streams that get faster as others close had been slowed.
  const bool has_gained = tried_for_ < kLongestTrial && kProbe * felt.crowd < reached_ &&
                          felt.speed >= slowdown::kCalm * speed_before_trial_;
  // One slight slowdown, or any of a stream or two, may be chance.
  const double clear = is_calm_ ? kClearSlowdown * slowdown::kCalm : kClearSlowdown;
  const bool is_slowed = felt.slowdown >= clear && felt.crowd > slowdown::kFewStreams;
  has_slowed_ = has_slowed_ || has_gained || is_slowed;
  is_calm_ = felt.slowdown < slowdown::kCalm;
  // If it followed the streams down as jobs end, no reading would ever count as quiet.
  if (has_slowed_ && (is_wanted || felt.load() >= 1))
    reached_ = std::min(reached_, estimator_.optimum());
  reached_ = std::max(reached_, felt.crowd);
}

/// A cache is fast for a while with too many readers, and the fit then loses the peak. So, as in
/// TCP's CUBIC, the optimum passes the streams of the last collapse slowly, and then ever faster.
void NodesController::follow_optimum(const slowdown::Felt& felt, double part_of_interval) {
  if (!has_slowed_) return;
  const double estimate = std::min(estimator_.optimum(), kVast);
  note_collapse(felt, estimate, part_of_interval);
  if (!collapsed_at_) {
    optimum_ = estimate;
    return;
  }
  const bool is_past = optimum_ > *collapsed_at_ && estimate > optimum_;
  rise_ = is_past ? rise_ * std::exp2(part_of_interval) : kLeastRise;
  const double approach = kApproach * std::log(*collapsed_at_ / (kOverfull * optimum_));
  optimum_ = std::min(estimate, optimum_ * std::exp(std::max(rise_, approach) * part_of_interval));
}

void NodesController::note_collapse(const slowdown::Felt& felt, double estimate,
                                    double part_of_interval) {
  // If as many were calm before, the cause is elsewhere, and may end at any time.
  const double harmless = collapsed_at_
                              ? estimate
                              : std::max(kOverfull * estimate, slowdown::kCalm * felt.calm_streams);
  if (felt.load() >= 1 && felt.crowd > harmless) {
    const bool goes_on = collapsed_at_ && since_collapse_ < 1;
    collapsed_at_ = goes_on ? std::min(*collapsed_at_, felt.crowd) : felt.crowd;
    since_collapse_ = 0;
    return;
  }
  since_collapse_ += part_of_interval;
  if (collapsed_at_ && optimum_ > 2 * *collapsed_at_) collapsed_at_.reset();
}

double NodesController::aim(const Usage& usage) const {
  const bool rests = collapsed_at_ && since_collapse_ < kRest;
  if (!estimator_.is_probing() || rests || optimum_ == kVast) return optimum_;
  // It must be enough for one more job, after rounding.
  const double job = mean_streams_ / std::max(usage.io_running, 1);
  const double harmless =
      optimum_ < estimator_.optimum() ? 0 : estimator_.harmful_from(kLossOfProbe);
  return std::max(std::clamp(harmless, kProbe * optimum_, kWidestProbe * optimum_),
                  std::min(mean_streams_, optimum_ + job) + 0.75 * job);
}

double NodesController::next_batch(double aim) const {
  // If no reading has had far fewer streams, nothing says whether these are calm or collapsed.
  const double fewer = std::min(aim, reached_) / (has_slowed_ ? 2 : kGrowth);
  const bool may_try = has_slowed_ || tried_for_ < kLongestTrial;
  if (may_try && fewest_seen_ > std::max(2 * first_batch_, kProbe * fewer)) return fewer;
  const bool doubles = is_calm_ && !has_slowed_;
  return std::max({first_batch_, kGrowth * reached_,
                   reached_ + (doubles ? std::min(reached_, kLargestDoubling) : 1)});
}

/// Charges and the count of new streams both err on the safe side. While they hold jobs back from
/// an SE that is not full, they are trusted less: soon and without end, if they hardly read.
void NodesController::follow_charges(const Usage& usage, double fill, bool is_unused,
                                     double part_of_interval) {
  const bool holds_in_vain = usage.held_for_budget > 0 && fill < 1;
  const double most = is_unused ? kVast : kMostSlotsPerStream;
  if (holds_in_vain)
    slots_per_stream_ *= std::pow(is_unused ? kUnusedGrowth : kChargeGrowth, part_of_interval);
  const double measured = mean_slots_ / std::max(mean_streams_, kLeastStreams);
  slots_per_stream_ = std::clamp(std::min(measured, slots_per_stream_), 1.0, most);

  const double growth = std::pow(is_unused ? kUnusedGrowth : kMarginGrowth, part_of_interval);
  if (fill > 1 || (is_unused && !holds_in_vain)) margin_ /= growth;
  if (holds_in_vain && usage.slots_used + usage.mean_cost() <= usage.slots)
    margin_ *= std::pow(growth, 1 - fill);
  // Near a cliff, one stream too many costs more than a late start.
  margin_ = std::clamp(margin_, collapsed_at_ ? 1 : kOverfull, most);
}

std::string NodesController::explain(double aim, double batch) const {
  if (aim <= batch) return fmt::format("more than {:.1f} streams gain nothing", optimum_);
  if (batch < reached_)
    return fmt::format("trying whether {:.1f} streams are faster than {:.1f}", batch, reached_);
  return fmt::format("no peak is in reach, and up to {:.1f} streams are tried next", batch);
}

Json NodesController::save() const {
  return Json::object({{"controller", "nodes"},
                       {"reached", reached_},
                       {"has_slowed", has_slowed_},
                       {"optimum", optimum_},
                       {"collapsed_at", collapsed_at_},
                       {"fewest_seen", fewest_seen_},
                       {"slots_per_stream", slots_per_stream_},
                       {"margin", margin_},
                       {"curves", estimator_.save()}});
}

/// Of a state that rests on a site's monitor, this takes the budget as its first batch.
void NodesController::restore(const Json& saved) {
  const auto figure = [&saved](std::string_view key) -> std::optional<double> {
    const std::optional<double> number = saved[key].number();
    return number > 0 && number < kVast ? number : std::nullopt;
  };
  if (saved["controller"].text() != "nodes") {
    reached_ = figure("budget").value_or(0) / kGrowth;
    return;
  }
  reached_ = figure("reached").value_or(0);
  has_slowed_ = saved["has_slowed"].is_true();
  fewest_seen_ = figure("fewest_seen");
  slots_per_stream_ = figure("slots_per_stream").value_or(slots_per_stream_);
  margin_ = figure("margin").value_or(margin_);
  estimator_.restore(saved["curves"]);
  collapsed_at_ = figure("collapsed_at");
  if (has_slowed_) optimum_ = std::min(estimator_.optimum(), figure("optimum").value_or(kVast));
}

}  // namespace iogate::control

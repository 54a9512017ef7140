#include "control/peak.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace iogate::control {
namespace {

/// Slots are a cruder measure than streams, so with them only a fall in throughput stops the climb.
constexpr double kFlatByStreams = 0.015;
constexpr double kFlatBySlots = 0;

// Per poll:
constexpr double kJumpChance = 0.002;
constexpr double kUpheavalChance = 0.0005;
constexpr double kComebackChance = 0.01;
constexpr double kDrift = 1e-6;
/// Jobs that are replaced faster than this average out.
constexpr double kMostRenewal = 0.02;
constexpr double kBestFade = 0.0005;

/// The variance between jobs of the logarithm of their throughput, per stream and per slot.
constexpr double kJobVarianceByStreams = 0.01;
constexpr double kJobVarianceBySlots = 0.05;
/// No candidate is expected to fit real storage more closely than this.
constexpr double kMisfit = 0.02;

/// Under this part of the best throughput seen, the storage is plainly not at its best.
constexpr double kPoor = 0.85;
/// Under this part it has lost capacity, which may come back.
constexpr double kDiminished = 0.75;
/// Readings past this multiple of High say more about the collapse than about the peak.
constexpr double kFarOverloaded = 1.3;

double square(double value) { return value * value; }

double own_part(const SteadyPeriod& period) {
  return period.streams && period.streams->mean > period.slots ? period.slots / period.streams->mean
                                                               : 1;
}

}  // namespace

PeakFinder::PeakFinder(bool by_streams)
    : by_streams_(by_streams), fit_(by_streams ? kFlatByStreams : kFlatBySlots) {}

std::optional<double> PeakFinder::peak() const {
  return fit_.empty() ? std::nullopt : std::optional(fit_.peak());
}

void PeakFinder::learn(const SteadyPeriod& period, int jobs, double high) {
  const Estimate total = period.throughput.value_or(Estimate{});
  const std::optional<Estimate> own = own_throughput(period, total);
  first_climb_.add(period, total.mean);
  if (!own) return;
  best_.throughput *= 1 - kBestFade * period.polls;
  const double sure = total.mean * (1 - std::sqrt(total.variance));
  if (sure > best_.throughput) best_ = {sure, period.concurrency.mean};

  const std::optional<double> hint = follow_load(period, high);
  if (!fit_.empty() && period.load && period.load->mean > kFarOverloaded * high) {
    aim_ = fit_.peak();
    return;
  }

  // While stuck in a known overload, time alone must not wipe out what is known of the peak.
  const bool stuck =
      total.mean < kPoor * best_.throughput && !fit_.empty() && station_ > 1.2 * fit_.peak();
  const bool diminished = total.mean < kDiminished * best_.throughput && !stuck;
  // Only this cluster's part of the streams changes as its jobs come and go.
  const double renewed = square(own_part(period)) * period.polls *
                         std::min(period.turnover, kMostRenewal) / std::max(jobs, 1);
  const CurveFit::Change change{
      .jump = kJumpChance * period.polls,
      .upheaval = kUpheavalChance * period.polls * (stuck ? 0.02 : 1),
      .drift = kDrift * period.polls +
               renewed * (by_streams_ ? kJobVarianceByStreams : kJobVarianceBySlots),
      .hint = hint,
      .former_peak = std::max(best_.concurrency, 1e-3),
      .comeback = diminished ? kComebackChance * period.polls : 0};
  const double variance =
      own->variance + (period.concurrency.variance + square(period.skew)) / 2 + square(kMisfit);
  fit_.add({steadied(period), own->mean, variance}, change);
  aim_ = choose_aim(period, total.mean, high, jobs);
}

/// The throughput that the concurrency accounts for. Empty if the period says nothing of the curve.
std::optional<Estimate> PeakFinder::own_throughput(const SteadyPeriod& period,
                                                   const Estimate& total) {
  if (!by_streams_ && period.idle) {
    baseline_ = above_baseline_ ? total.mean : (baseline_ + total.mean) / 2;
    above_baseline_ = false;
    return std::nullopt;
  }
  if (period.concurrency.mean < 1e-3) return std::nullopt;
  if (total.mean <= 0) {
    // Open streams that move nothing are a collapse, on storage that has been seen to work.
    if (!by_streams_ || best_.throughput <= 0) return std::nullopt;
    return Estimate{best_.throughput / 100, 1};
  }
  above_baseline_ = above_baseline_ || total.mean > 1.5 * baseline_ ||
                    total.mean < 0.6 * baseline_ || (aim_ && period.concurrency.mean > 0.7 * *aim_);
  if (!above_baseline_) return std::nullopt;
  baseline_ = std::min(baseline_, 0.7 * total.mean);
  const double own = total.mean - baseline_;
  return Estimate{own, total.variance * square(total.mean / own)};
}

/// Noise in the concurrency, beside steady throughput, would look like a flat curve. So it counts
/// as unchanged until it has moved by more than noise explains.
double PeakFinder::steadied(const SteadyPeriod& period) {
  constexpr double kLongestMean = 100;
  const auto [now, variance] = period.concurrency;
  if (std::abs(now - station_) > 2 * std::sqrt(variance) * station_) station_polls_ = 0;
  station_polls_ = std::min(station_polls_ + period.polls, kLongestMean);
  station_ += (now - station_) * period.polls / station_polls_;
  return station_;
}

/// Until there is a curve, returns the peak that the load implies. Later, a load that moves by
/// itself moves the curve with it. One that only stands still while the concurrency grows has
/// saturated.
std::optional<double> PeakFinder::follow_load(const SteadyPeriod& period, double high) {
  constexpr double kLeastLoad = 0.02;
  constexpr double kLeastMove = 0.3;
  constexpr double kGain = 0.2;
  const double concurrency = period.streams ? period.streams->mean : period.slots;
  if (!period.load || period.load->mean < kLeastLoad * high || concurrency <= 0)
    return std::nullopt;
  const Reference now{std::log(period.load->mean), std::log(concurrency)};
  if (reference_) {
    const double load_move = now.load - reference_->load;
    const double own_move = now.concurrency - reference_->concurrency;
    const double noise = std::sqrt(period.load->variance + period.concurrency.variance);
    if (std::abs(load_move - own_move) < kLeastMove + 2 * noise ||
        std::abs(load_move) < 0.7 * std::abs(own_move)) {
      reference_->load += kGain * load_move;
      reference_->concurrency += kGain * own_move;
      return std::nullopt;
    }
  }
  const std::optional<Reference> before = std::exchange(reference_, now);
  if (fit_.empty()) return concurrency * high / period.load->mean;
  if (before) fit_.scale(std::exp(now.concurrency - before->concurrency - now.load + before->load));
  return std::nullopt;
}

std::optional<double> PeakFinder::choose_aim(const SteadyPeriod& period, double throughput,
                                             double high, int jobs) {
  constexpr double kSettled = 0.4;
  // Where others fill the SE, this cluster cannot move along the curve to check its guess. Yielding
  // on that guess would only hand them its share.
  const bool shared = own_part(period) < 0.7 && period.load && period.load->mean > 0.8 * high;
  if (shared && throughput >= 0.9 * best_.throughput) return std::nullopt;
  const bool poor = throughput < kPoor * best_.throughput;
  const double one_job = own_part(period) * period.concurrency.mean / std::max(jobs, 1);
  double aim = prober_.aim(period, {fit_.peak(), one_job, poor, shared});
  // Jobs are not held back on a guess: while throughput is at its best, doubt counts in their
  // favour.
  if (!poor) aim *= std::exp(std::max(fit_.doubt() - kSettled, 0.0));
  // A collapse may bottom out and look like a plateau, so the best point seen is a tether.
  if (throughput < 0.7 * best_.throughput) aim = std::min(aim, 1.5 * best_.concurrency);
  return by_streams_ && !period.load ? std::max(aim, first_climb_.least_aim()) : aim;
}

Json PeakFinder::save() const {
  return Json::object({{"by_streams", by_streams_},
                       {"best_throughput", best_.throughput},
                       {"best_concurrency", best_.concurrency},
                       {"baseline", baseline_},
                       {"fit", fit_.save()}});
}

void PeakFinder::restore(const Json& saved) {
  *this = PeakFinder(saved["by_streams"].is_true());
  fit_.restore(saved["fit"]);
  aim_ = peak();
  if (aim_) first_climb_.end();
  baseline_ = std::max(saved["baseline"].number().value_or(0), 0.0);
  const Best best{saved["best_throughput"].number().value_or(0),
                  saved["best_concurrency"].number().value_or(0)};
  if (best.throughput > 0 && best.concurrency > 0) best_ = best;
}

}  // namespace iogate::control

#include "monitor/usage/estimate.hpp"

#include <algorithm>
#include <array>

namespace iogate {
namespace {

/// The share of the tagged jobs that makes a verdict.
constexpr double kConsistent = 0.8;

double share(double part, double whole) { return whole > 0 ? std::min(part / whole, 1.0) : 0; }

/// `errors` are the measured less the declared weights.
TagVerdict judge(const std::vector<double>& errors, int min_jobs) {
  if (errors.empty()) return TagVerdict::kUntagged;
  if (std::ssize(errors) < min_jobs) return TagVerdict::kTooFewJobs;
  const auto mostly = [&](auto test) {
    const auto passed = static_cast<double>(std::count_if(errors.begin(), errors.end(), test));
    return passed >= kConsistent * static_cast<double>(errors.size());
  };
  if (mostly([](double error) { return error > kTagTolerance; })) return TagVerdict::kTooLow;
  if (mostly([](double error) { return error < -kTagTolerance; })) return TagVerdict::kTooHigh;
  const bool right = mostly([](double error) { return std::abs(error) <= kTagTolerance; });
  return right ? TagVerdict::kRight : TagVerdict::kMixed;
}

/// The share of the job's time that went to IO, but no more than its traffic would be given as an
/// ioIntensity tag.
double weight_by_bytes(const MeasuredJob& job, const Config& config) {
  constexpr double kKilo = 1000;
  const Measurement& used = job.used;
  const double transfer = used.io_bytes.value / config.learn.stream_rate;
  const double io_share = std::max(share(used.wait_seconds.value, used.wall.count()),
                                   share(transfer, transfer + used.cpu_seconds.value));
  const double full_traffic = config.intensity_scale * kKilo * job.cpus * used.wall.count();
  return std::min(io_share, share(used.io_bytes.value, full_traffic));
}

}  // namespace

std::optional<double> mean_streams(const Measurement& used) {
  if (!used.storage) return std::nullopt;
  return used.wall > Seconds(0) ? used.storage->stream_seconds / used.wall.count() : 0;
}

double measured_weight(const MeasuredJob& job, const Config& config) {
  const std::optional<double> streams = mean_streams(job.used);
  return streams ? share(*streams, job.cpus) : weight_by_bytes(job, config);
}

std::string_view name_of(TagVerdict verdict) {
  constexpr std::array kNames{"untagged", "too_few_jobs", "right", "too_low", "too_high", "mixed"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

Estimate estimate(const std::vector<MeasuredJob>& jobs, const Config& config) {
  std::vector<double> measured;
  std::vector<double> declared;
  std::vector<double> errors;
  std::vector<double> slots_per_cpu;
  for (const MeasuredJob& job : jobs) {
    if (job.used.wall < config.learn.min_time) continue;
    measured.push_back(measured_weight(job, config));
    slots_per_cpu.push_back(
        std::max(measured.back(), mean_streams(job.used).value_or(0) / std::max(job.cpus, 1U)));
    if (!job.declared) continue;
    declared.push_back(*job.declared);
    errors.push_back(measured.back() - *job.declared);
  }
  return {static_cast<int>(measured.size()), median(measured), median(declared),
          judge(errors, config.learn.min_jobs), median(slots_per_cpu)};
}

std::optional<double> median(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace iogate

#include "tools/sim/scenarios/workload.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace iogate::sim {
namespace {

constexpr std::uint32_t kUsersPerKind = 8;
/// Run times are cut here, as a time limit would cut them.
constexpr double kLongestOverMean = 3;

struct Batch {
  Seconds submit{0};
  double order = 0;
  std::uint32_t kind = 0;
  int count = 0;
};

std::vector<Batch> draw_batches(const std::vector<JobKind>& kinds, Random& random) {
  std::vector<Batch> batches;
  for (std::uint32_t index = 0; index < kinds.size(); ++index) {
    const JobKind& kind = kinds[index];
    for (int left = kind.count; left > 0; left -= kind.batch) {
      const Seconds submit = kind.from + std::max(kind.until - kind.from, {}) * random.uniform();
      batches.push_back({submit, random.uniform(), index, std::min(left, kind.batch)});
    }
  }
  std::sort(batches.begin(), batches.end(), [](const Batch& left, const Batch& right) {
    return std::pair(left.submit, left.order) < std::pair(right.submit, right.order);
  });
  return batches;
}

std::vector<Activity> draw_payloads(const JobKind& kind, const Activity& whole, Random& random) {
  std::vector<double> sizes;
  for (int i = 0; i < kind.payloads; ++i) sizes.push_back(random.factor(kind.spread));
  const double sum = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  std::vector<Activity> phases;
  for (const double size : sizes) {
    const Seconds time = whole.runtime * size / sum;
    const Seconds copying = time * whole.io_share;
    phases.push_back({copying * kind.input_share, 1, whole.streams});
    phases.push_back({time - copying, 0, whole.streams});
    if (kind.input_share < 1)
      phases.push_back({copying * (1 - kind.input_share), 1, whole.streams});
  }
  return phases;
}

}  // namespace

Activity activity_of(Seconds runtime, int cpus, double weight) {
  return {.runtime = runtime,
          .io_share = std::min(weight, 1.0),
          .streams = cpus * std::max(weight, 1.0)};
}

Workload generate(const std::vector<JobKind>& kinds, Random& random) {
  Workload workload{{}, {}};
  std::vector<std::uint32_t> vo_of_kind;
  for (const JobKind& kind : kinds) {
    const auto found = std::find(workload.vos.begin(), workload.vos.end(), kind.vo);
    vo_of_kind.push_back(static_cast<std::uint32_t>(found - workload.vos.begin()));
    if (found == workload.vos.end()) workload.vos.push_back(kind.vo);
  }
  const std::vector<Batch> batches = draw_batches(kinds, random);
  std::uint32_t number = 0;
  for (const Batch& batch : batches) {
    const JobKind& kind = kinds[batch.kind];
    const std::uint32_t user = batch.kind * kUsersPerKind + ++number % kUsersPerKind;
    for (int i = 0; i < batch.count; ++i) {
      const double spread = kind.spread / std::sqrt(std::max(kind.payloads, 1));
      const Seconds runtime = kind.runtime * std::min(random.factor(spread), kLongestOverMean);
      const double weight = kind.weight * kind.tag_error * random.factor(kind.tag_spread);
      Activity activity = activity_of(runtime, kind.cpus, weight);
      if (kind.file_read > Seconds(0)) {
        activity.file = number;
        activity.file_read = std::min(kind.file_read, runtime);
      }
      workload.jobs.push_back({batch.submit - batches.front().submit, kind.cpus, kind.weight,
                               activity, user, vo_of_kind[batch.kind], kind.cluster,
                               draw_payloads(kind, activity, random)});
    }
  }
  return workload;
}

}  // namespace iogate::sim

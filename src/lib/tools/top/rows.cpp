#include "tools/top/rows.hpp"

#include <algorithm>
#include <tuple>

namespace iogate::top {
namespace {

/// The rows of several jobs, added up.
class Sum {
 public:
  void add(const Row& row) {
    ++sum_.jobs;
    sum_.details.cpus += row.details.cpus;
    sum_.rates.storage = row.rates.storage;
    sum_.rates.read_bytes_per_second += row.rates.read_bytes_per_second;
    sum_.rates.write_bytes_per_second += row.rates.write_bytes_per_second;
    sum_.rates.streams += row.rates.streams;
    sum_.rates.waiting += row.rates.waiting;
    sum_.rates.requests_per_second += row.rates.requests_per_second;
    sum_.rates.metadata_streams += row.rates.metadata_streams;
    sum_.rates.slots_held += row.rates.slots_held;
    sum_.rates.slots_awaited += row.rates.slots_awaited;
    for (const auto pauses : {&Row::paused, &Row::would_pause}) {
      sum_.*pauses = {(sum_.*pauses).now || (row.*pauses).now,
                      (sum_.*pauses).total + (row.*pauses).total};
    }
    measured_slots_ += row.measured_weight.value_or(0) * row.details.cpus;
    declared_slots_ += row.details.declared_weight.value_or(0) * row.details.cpus;
    any_declared_ |= row.details.declared_weight.has_value();
  }

  /// Weights are means over all CPUs, so that the declared and the measured one compare.
  Row result() const {
    Row row = sum_;
    row.rates.waiting /= row.jobs;
    if (row.details.cpus == 0) return row;
    row.measured_weight = measured_slots_ / row.details.cpus;
    if (any_declared_) row.details.declared_weight = declared_slots_ / row.details.cpus;
    return row;
  }

 private:
  Row sum_;
  double measured_slots_ = 0;
  double declared_slots_ = 0;
  bool any_declared_ = false;
};

Row row_of(const service::JobUsage& job, const JobDetails& details, const service::Rates& rates) {
  Row row{details, job.job, 1, rates, std::nullopt, job.paused, job.would_pause};
  // Traffic that is no SE's costs nothing.
  const double slots = rates.storage.empty() ? 0 : rates.streams;
  if (details.cpus > 0 && job.measured) row.measured_weight = std::min(1.0, slots / details.cpus);
  return row;
}

std::vector<Row> add_up(const std::vector<Row>& rows, std::string JobDetails::*key) {
  std::map<std::pair<std::string, std::string>, Sum> sums;
  for (const Row& row : rows) sums[{row.details.*key, row.rates.storage}].add(row);
  std::vector<Row> groups;
  for (const auto& [names, sum] : sums)
    groups.emplace_back(sum.result()).details.*key = names.first;
  return groups;
}

bool is_heavier(const Row& left, const Row& right) {
  const auto weight = [](const service::Rates& rates) {
    return std::tuple(!rates.storage.empty(), std::max<double>(rates.streams, rates.slots_held),
                      rates.slots_awaited, rates.requests_per_second,
                      rates.read_bytes_per_second + rates.write_bytes_per_second);
  };
  return weight(left.rates) > weight(right.rates);
}

}  // namespace

const char* Row::state() const {
  if (paused.now) return "paused";
  if (rates.slots_awaited > 0) return "waiting";
  const bool moves = rates.streams > 0 || rates.read_bytes_per_second > 0 ||
                     rates.write_bytes_per_second > 0 || rates.slots_held > 0;
  return moves ? "moving" : "quiet";
}

std::vector<Row> make_rows(const std::vector<service::JobUsage>& jobs,
                           const JobDirectory& directory, Grouping grouping) {
  std::vector<Row> rows;
  for (const service::JobUsage& job : jobs) {
    // Jobs that are too short to be seen running still load the storage in their user's row.
    if (job.has_ended && (grouping == Grouping::kJob || job.rates.empty())) continue;
    const JobDetails& details = directory.at(job.job);
    if (job.rates.empty()) rows.push_back(row_of(job, details, {}));
    for (const service::Rates& rates : job.rates) rows.push_back(row_of(job, details, rates));
  }
  if (grouping == Grouping::kUser) rows = add_up(rows, &JobDetails::user);
  if (grouping == Grouping::kAccount) rows = add_up(rows, &JobDetails::account);
  std::stable_sort(rows.begin(), rows.end(), is_heavier);
  return rows;
}

}  // namespace iogate::top

#pragma once

// Who used the storage over some time in the past. The record has each run's use by the minute or
// the hour, and takes it to be even over the part of that period in which the run lived.

#include <optional>
#include <string>
#include <vector>

#include "common/util/json.hpp"
#include "monitor/record/record.hpp"

namespace iogate {

struct UseScope {
  WallTime since;
  WallTime until;
  /// Only this SE, and only this user's jobs.
  std::optional<std::string> storage{};
  std::optional<std::uint32_t> uid{};
  /// Up to so many of the runs' minutes and hours are read one by one. Past that, the answer comes
  /// from the sums by user, or from a search for the heaviest runs.
  int few_periods = 50'000;
};

enum class UseBy { kJob, kUser, kAccount };

/// What one run, user or account did to one SE within the time.
struct UseRow {
  std::string storage;
  /// Only what all of its runs share by definition is set.
  std::uint32_t job = 0;
  std::uint32_t array = 0;
  std::uint32_t task = 0;
  std::uint32_t uid = 0;
  std::string account{};
  std::string name{};
  int jobs = 0;
  Amounts used{};

  // The rest is known only if the runs were read one by one. Otherwise `cpus` is 0.
  double cpus = 0;
  /// Means over the CPUs and the time for which they were held. The declared one is from tags.
  std::optional<double> declared_weight{};
  std::optional<double> measured_weight{};
  /// Of whole runs.
  Seconds paused{0};
};

struct UseList {
  /// Most stream-seconds first.
  std::vector<UseRow> rows;
  /// Lighter rows have been left out, though they were asked for.
  bool is_cut = false;
  /// The rows are from the sums by user.
  bool is_summed = false;
  /// The time begins before the record's first minute.
  bool is_hourly = false;
};

/// At most `most` rows, and no more than fit in one message of the job service.
UseList list_use(JobRecord& record, const UseScope& scope, UseBy by, std::size_t most);

Json encode_use(const UseList& list);
UseList decode_use(const Json& json);

struct SeriesShape {
  int parts = 1;
  int most_users = 6;
  /// Ranks the users by their look-ups alone.
  bool by_metadata = false;
};

/// {"users": [USER...], "others": USER}, the heaviest first. A USER has "uid", "stream_seconds",
/// "metadata_seconds", and in "streams" the mean for each of the time's equal parts.
Json streams_by_user(JobRecord& record, const UseScope& scope, const SeriesShape& shape);

}  // namespace iogate

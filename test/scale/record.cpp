// usage: scale-record FOLDER RUNNING JOB_MINUTES DAYS
// Fills a record as the monitor would on a cluster whose jobs all use storage all the time, and
// prints its size and what the work on it costs. A record that is there already is only asked.

#include <fmt/format.h>

#include <filesystem>
#include <random>

#include "common/util/text.hpp"
#include "monitor/record/record.hpp"
#include "tools/audit/audit.hpp"
#include "tools/slurm/ask_record.hpp"
#include "tools/slurm/receipt.hpp"
#include "tools/top/output.hpp"
#include "tools/top/past.hpp"

namespace {

using namespace iogate;  // NOLINT(google-build-using-namespace)

constexpr int kMinutesPerDay = 1440;
constexpr std::uint32_t kUsers = 200;
constexpr std::uint32_t kAccounts = 20;
constexpr std::uint32_t kTasksPerArray = 1000;

template <typename Work>
double seconds_of(Work work) {
  const Time began = steady_now();
  work();
  return (steady_now() - began).count();
}

class Cluster {
 public:
  Cluster(int running, int job_minutes) : runs_(running), job_minutes_(job_minutes) {}

  /// Adds so many minutes to every job, and returns what the monitor would save.
  std::vector<SavedRun> run(std::int64_t minute, int length) {
    std::vector<SavedRun> saved;
    for (std::size_t place = 0; place < runs_.size(); ++place) {
      RunRecord& record = runs_[place];
      if (record.id == 0) begin(record, minute);
      std::uniform_real_distribution<double> part(0.1 * length, length);
      const Amounts added{3e9 * part(random_), 1e8 * part(random_), 2e4 * part(random_),
                          60 * part(random_),  500 * part(random_), 2 * part(random_)};
      record.uses.front().total.add(added);
      record.wall += std::chrono::minutes(length);
      SavedRun& copy = saved.emplace_back(SavedRun{record});
      copy.minutes[{minute, "se1"}] = added;
      if ((minute + static_cast<std::int64_t>(place)) % job_minutes_ >= length) continue;
      copy.record.run.ended = from_unix(60.0 * static_cast<double>(minute + length));
      copy.record.teaches = true;
      record = {};
    }
    return saved;
  }

 private:
  void begin(RunRecord& record, std::int64_t minute) {
    record = {.id = ++last_id_, .has_class = true, .uses = {{"se1"}}};
    const auto job = static_cast<std::uint32_t>(last_id_);
    const std::uint32_t task = (job - 1) / kUsers % kTasksPerArray;
    record.run = {.job = job,
                  .array = job - task * kUsers,
                  .task = task,
                  .kind = {job % kUsers, {"physics", "", fmt::format("analysis{}_#", job % 7)}},
                  .name = fmt::format("analysis{}_{}", job % 7, job),
                  .account = fmt::format("physics{}", job % kAccounts),
                  .started = from_unix(60.0 * static_cast<double>(minute))};
  }

  std::vector<RunRecord> runs_;
  int job_minutes_;
  RunId last_id_ = 0;
  std::minstd_rand random_{1};
};

void fill(const Config& config, int running, int job_minutes, int days) {
  JobRecord record(record_path(config.state_dir), sql::Database::Access::kWrite);
  Cluster cluster(running, job_minutes);
  const auto last = static_cast<std::int64_t>(unix_seconds(wall_now()) / 60);
  double minute_seconds = 0;
  // Only the last day is kept minute by minute, so the days before it go in longer steps.
  for (std::int64_t minute = last - days * kMinutesPerDay; minute < last;) {
    const int to_the_hour = 60 - static_cast<int>(minute % 60);
    const int length = minute < last - kMinutesPerDay - 60 ? std::min(job_minutes, to_the_hour) : 1;
    const std::vector<SavedRun> runs = cluster.run(minute, length);
    minute += length;
    const WallTime now = from_unix(60.0 * static_cast<double>(minute));
    const double taken = seconds_of([&] {
      record.write(runs, {});
      while (record.trim({config.service.record_size, std::chrono::days(30)}, now)) {
      }
    });
    if (minute > last - kMinutesPerDay) minute_seconds += taken / kMinutesPerDay;
  }
  fmt::print("writing a minute takes {:.2f} s\n", minute_seconds);
}

/// As "iogate top --json" does it, for times that end some way into an hour and a minute.
void time_top(const Config& config, WallTime last) {
  struct Case {
    const char* name;
    Seconds ago;
    Seconds length;
  };
  using std::chrono::days, std::chrono::hours, std::chrono::minutes;
  fmt::print("{:32}{:>8}{:>8}{:>8}\n", "iogate top, in seconds, by", "job", "user", "account");
  for (const auto& [name, ago, length] : {Case{"a moment of the last day", hours(9), Seconds(1)},
                                          {"a moment of an earlier day", days(4), Seconds(1)},
                                          {"three minutes", hours(8), minutes(3)},
                                          {"an hour", hours(7), hours(1)},
                                          {"three hours of an earlier day", days(3), hours(3)},
                                          {"a day", {}, days(1)},
                                          {"a week", {}, days(7)}}) {
    const WallTime until = last - ago - Seconds(77);
    fmt::print("{:32}", name);
    for (const auto by : {top::Grouping::kJob, top::Grouping::kUser, top::Grouping::kAccount}) {
      fmt::print("{:8.2f}", seconds_of([&, since = until - length] {
                   to_json(top::look_back(config, {since, until, by}), by).dump(2);
                 }));
    }
    fmt::print("\n");
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const auto argument = [&](int index) {
    return static_cast<int>(parse_number(argv[index]).value());
  };
  Config config;
  config.state_dir = argv[1];
  const std::string path = record_path(config.state_dir);
  if (!std::filesystem::exists(path)) fill(config, argument(2), argument(3), argument(4));
  JobRecord record(path, sql::Database::Access::kRead);
  const auto number = [&](const char* sql) { return record.database().number(sql).value_or(0); };
  fmt::print("{:.0f} runs in {:.2f} GB\n", number("SELECT count(*) FROM runs"),
             static_cast<double>(std::filesystem::file_size(path)) / 1e9);
  const WallTime last = from_unix(number("SELECT max(began) + 60 FROM sums WHERE length = 60"));
  time_top(config, last);
  for (const int hours : {24, 168}) {
    fmt::print("the users' streams over {} hours take {:.2f} s\n", hours, seconds_of([&] {
                 use_by_user(config, {"se1", last - std::chrono::hours(hours), last, 200});
               }));
  }
  fmt::print("an array's receipt takes {:.2f} s\n",
             seconds_of([&] { fetch_receipt(config, "1", {}); }));
  fmt::print("the monitor's start takes {:.2f} s\n", seconds_of([&] { record.resume(); }));
  fmt::print("one user's audit takes {:.1f} s\n",
             seconds_of([&] { audit(record, config, {.vo = {}, .jobs = true, .uid = 1}); }));
  fmt::print("iogate audit takes {:.1f} s\n", seconds_of([&] { audit(record, config, {}); }));
}

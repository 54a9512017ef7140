// usage: scale-record FOLDER RUNNING JOB_MINUTES DAYS
// Fills a record as the monitor would on a cluster whose jobs all use storage all the time, and
// prints its size and what the work on it costs.

#include <fmt/core.h>

#include <filesystem>
#include <random>

#include "common/util/text.hpp"
#include "monitor/record/record.hpp"
#include "tools/audit/audit.hpp"

namespace {

using namespace iogate;  // NOLINT(google-build-using-namespace)

constexpr int kMinutesPerDay = 1440;
constexpr std::uint32_t kUsers = 200;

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
    record.run = {.job = job,
                  .kind = {job % kUsers, {"physics", "", fmt::format("analysis{}_#", job % 7)}},
                  .name = fmt::format("analysis{}_{}", job % 7, job),
                  .account = "physics",
                  .started = from_unix(60.0 * static_cast<double>(minute))};
  }

  std::vector<RunRecord> runs_;
  int job_minutes_;
  RunId last_id_ = 0;
  std::minstd_rand random_{1};
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const auto argument = [&](int index) {
    return static_cast<int>(parse_number(argv[index]).value());
  };
  const std::string path = record_path(argv[1]);
  const Config config;
  JobRecord record(path, sql::Database::Access::kWrite);
  Cluster cluster(argument(2), argument(3));
  const auto last = static_cast<std::int64_t>(unix_seconds(wall_now()) / 60);
  double minute_seconds = 0;
  // Only the last day is kept minute by minute, so the days before it go in longer steps.
  for (std::int64_t minute = last - argument(4) * kMinutesPerDay; minute < last;) {
    const int length = minute < last - kMinutesPerDay ? std::min(argument(3), 60) : 1;
    const std::vector<SavedRun> runs = cluster.run(minute, length);
    minute += length;
    const WallTime now = from_unix(60.0 * static_cast<double>(minute));
    const double taken = seconds_of([&] {
      record.write(runs, {});
      while (record.trim({config.service.record_size, std::chrono::days(30)}, now)) {
      }
    });
    if (length == 1) minute_seconds += taken / kMinutesPerDay;
  }
  fmt::print("{:.0f} runs in {:.2f} GB; writing a minute takes {:.2f} s\n",
             record.database().number("SELECT count(*) FROM runs").value_or(0),
             static_cast<double>(std::filesystem::file_size(path)) / 1e9, minute_seconds);
  fmt::print("the monitor's start takes {:.2f} s\n", seconds_of([&] { record.resume(); }));
  fmt::print("iogate audit takes {:.1f} s\n", seconds_of([&] { audit(record, config, {}); }));
}

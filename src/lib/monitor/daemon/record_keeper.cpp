#include "monitor/daemon/record_keeper.hpp"

#include <unistd.h>
#include <algorithm>

#include "common/util/private_file.hpp"

namespace iogate {
namespace {

/// A crash loses none of what running jobs have done since, because their next reports have it too.
constexpr Seconds kLongestSaveInterval{60};
/// A job's launch takes a moment, however short PollInterval is.
constexpr Seconds kLeastPatience{5};
constexpr int kRoundsPerSave = 12;
/// Between polls, the pause after new costs is so many times the work of them.
constexpr double kPausePerPublication = 100;

}  // namespace

RecordKeeper::RecordKeeper(std::shared_ptr<const Config> config, std::optional<uid_t> slurm_user,
                           std::shared_ptr<service::ReportInbox> inbox, slowdown::NodesView& nodes,
                           const DetachedThreads& threads)
    : config_(std::move(config)),
      slurm_user_(slurm_user),
      inbox_(std::move(inbox)),
      nodes_(nodes),
      record_(config_, slurm_user, threads) {}

RecordKeeper::~RecordKeeper() {
  log_.attempt(
      "the record",
      [this] {
        collect();
        record_.write(books_.runs.take_unsaved(true), position_);
      },
      steady_now());
}

void RecordKeeper::configure(std::shared_ptr<const Config> config) {
  config_ = std::move(config);
  record_.configure(config_);
  books_.estimator.reconsider();
  roll_.forget_mounts();
}

bool RecordKeeper::resume() {
  std::optional<JobRecord::Resumption> found =
      has_resumed_ ? std::nullopt : record_.take_resumption();
  if (!found) return has_resumed_;
  for (const RunRecord& teacher : found->teachers)
    books_.estimator.observe(teacher, *config_, wall_now());
  books_.runs.restore(std::move(found->open), found->last_id, wall_now());
  position_ = found->position;
  return has_resumed_ = true;
}

void RecordKeeper::collect() {
  if (!resume()) return;
  log_.attempt(
      "the gate's list of runs",
      [this] {
        for (const Run& run : read_runs(config_->state_dir, position_)) {
          books_.runs.take(run, wall_now());
          roll_.take(run, wall_now());
        }
      },
      steady_now());
  for (const auto& [report, time] : inbox_->take()) {
    roll_.take(report, time);
    nodes_.add(books_.runs.take(report, service::report_interval(*config_), time), steady_now());
  }
  books_.learn(*config_, wall_now());
  std::vector<SavedRun> news = books_.runs.take_unsaved(false);
  has_new_ends_ = has_new_ends_ ||
                  std::ranges::any_of(news, [](const SavedRun& run) { return run.record.teaches; });
  // Jobs that are shorter than a poll interval should not have to wait for the next.
  if (const Time now = steady_now(); has_new_ends_ && now >= next_publication_) {
    publish(books_.estimator.costs(*config_, wall_now()));
    next_publication_ = now + kPausePerPublication * (steady_now() - now);
  }
  record_.write(std::move(news), position_);
}

void RecordKeeper::conclude(LiveJobs& live, const NodeRoll::Failures& failures) {
  collect();
  live.coverage = roll_.coverage(
      failures, std::max(2 * service::report_interval(*config_), kLeastPatience), wall_now());
  if (!has_resumed_) return;
  publish(books_.conclude(live, *config_));
  const Time now = steady_now();
  const bool saves_all = now >= next_save_;
  if (saves_all)
    next_save_ = now + std::min(kLongestSaveInterval, kRoundsPerSave * config_->poll_interval);
  record_.write(books_.runs.take_unsaved(saves_all), position_);
}

void RecordKeeper::publish(const std::shared_ptr<const Costs>& costs) {
  has_new_ends_ = false;
  const std::string path = costs_path(config_->state_dir);
  if (costs == published_ && access(path.c_str(), F_OK) == 0) return;
  if (log_.attempt(
          "the costs", [&] { replace_private_file(path, costs->encode(), slurm_user_); },
          steady_now()))
    published_ = costs;
}

}  // namespace iogate

#include "plugin/ctld/run_log.hpp"

#include <utility>

#include "common/util/text.hpp"
#include "plugin/ctld/job_record.hpp"
#include "plugin/ctld/time_limits.hpp"

namespace iogate::ctld {
namespace {

/// While StateDir hangs or is full, later ones are dropped. Their jobs are recorded without a name.
constexpr std::size_t kMostWaiting = 50'000;
constexpr std::size_t kMostNameBytes = 128;

Run run_of(const job_record_t* job, const Classification& weighed, WallTime started) {
  const bool is_task = job->array_task_id != NO_VAL;
  return {.job = job->job_id,
          .array = is_task ? job->array_job_id : 0,
          .task = is_task ? job->array_task_id : 0,
          .kind = weighed.kind.value_or(UserClass{}),
          .name = printable(view(job->name), kMostNameBytes),
          .account = printable(view(job->account), kMostNameBytes),
          .cpus = std::max(job->total_cpus, 1U),
          .declared = weighed.declared,
          .started = started};
}

}  // namespace

void RunLog::began(const job_record_t* job, const Classification& weighed, Seconds held) {
  if (!weighed.kind) return;
  Run run = run_of(job, weighed, wall_now());
  run.held = held;
  if (job->batch_flag != 0) run.node = first_node_of(job);
  add(std::move(run));
}

void RunLog::ended(const job_record_t* job, const Classification& weighed) {
  if (!weighed.kind) return;
  Run run = run_of(job, weighed, from_unix(static_cast<double>(job->start_time)));
  run.ended = wall_now();
  run.has_failed = !(IS_JOB_COMPLETE(job) && job->exit_code == 0) && !IS_JOB_TIMEOUT(job);
  const GivenTime time = given_time_of(job);
  run.lost = time.lost;
  run.given = time.given;
  add(std::move(run));
}

void RunLog::add(Run run) {
  const std::lock_guard lock(mutex_);
  if (runs_.size() < kMostWaiting) runs_.push_back(std::move(run));
}

std::vector<Run> RunLog::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(runs_, {});
}

void RunLog::put_back(std::vector<Run> runs) {
  const std::lock_guard lock(mutex_);
  runs.insert(runs.end(), runs_.begin(), runs_.end());
  runs.resize(std::min(runs.size(), kMostWaiting));
  runs_ = std::move(runs);
}

}  // namespace iogate::ctld

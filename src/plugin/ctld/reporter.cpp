#include "plugin/ctld/reporter.hpp"

#include <fmt/format.h>

#include "gate/queue/status_report.hpp"

namespace iogate::ctld {
namespace {

constexpr std::string_view kErrorMark = "error: ";
constexpr std::string_view kNoProblem = "no problem remains";
/// Sweeps can follow one another much faster, and comparing hundreds of SEs is not free.
constexpr Seconds kLogPause{0.1};

void write_log_line(std::string_view line) {
  if (line.starts_with(kErrorMark)) {
    error("iogate: %s", std::string(line.substr(kErrorMark.size())).c_str());
  } else {
    info("iogate: %s", std::string(line).c_str());
  }
}

}  // namespace

Reporter::Reporter() : log_(write_log_line) {}

std::optional<Reporter::Report> Reporter::take(const Engine& engine, bool with_private_status) {
  const bool is_private = (slurm_conf.private_data & (PRIVATE_DATA_JOBS | PRIVATE_DATA_USAGE)) != 0;
  std::optional<Status> status = engine.status(!is_private);
  if (!status) return std::nullopt;
  Report report{std::move(*status), std::nullopt};
  if (with_private_status) report.private_status = engine.private_status();
  return report;
}

void Reporter::count(Seconds held, bool finished_sweep) {
  lock_time_ += held;
  longest_lock_ = std::max(longest_lock_, held);
  if (finished_sweep) ++sweeps_;
}

void Reporter::publish(Report report, std::string problem, StateDirThread* state_dir) {
  report.status.problem = std::move(problem);
  report.status.sweeps = sweeps_;
  report.status.sweep_time = lock_time_;
  report.status.longest_lock = longest_lock_;
  if (report.private_status) {
    private_status_ = std::make_shared<const PrivateStatus>(std::move(*report.private_status));
  }
  auto status = std::make_shared<const Status>(std::move(report.status));
  if (state_dir != nullptr) state_dir->write(status, private_status_);
  const std::lock_guard lock(mutex_);
  status_.swap(status);
}

void Reporter::publish_failure(const char* cause, StateDirThread* state_dir) {
  Status status;
  status.time = wall_now();
  status.mode = Mode::kOff;
  publish({std::move(status), std::nullopt},
          fmt::format("the gate is open, because its sweeps keep failing: {}", cause), state_dir);
}

void Reporter::log(Time now) {
  // Only this thread replaces the status, so it needs no lock to read it.
  if (status_ == logged_ || now < next_log_) return;
  logged_ = status_;
  next_log_ = now + kLogPause;
  const std::string& problem = status_->problem;
  if (std::exchange(forgot_problem_, false) && problem.empty()) write_log_line(kNoProblem);
  log_.state("the problem", problem,
             problem.empty() ? std::string(kNoProblem) : std::string(kErrorMark) + problem, now);
  log_status(*status_, log_, now);
}

void Reporter::forget_logged() {
  forgot_problem_ = forgot_problem_ || (logged_ && !logged_->problem.empty());
  log_ = Log(write_log_line);
  logged_ = status_;
}

std::string Reporter::json() const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Status> status = status_;
  lock.unlock();
  return status ? to_json(*status).dump() + '\n' : "iogate is starting\n";
}

}  // namespace iogate::ctld

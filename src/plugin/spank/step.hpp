#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "plugin/spank/live_reports.hpp"
#include "plugin/spank/meter.hpp"
#include "plugin/spank/options.hpp"
#include "plugin/spank/pauser.hpp"
#include "plugin/spank/site_file.hpp"
#include "plugin/spank/spool.hpp"

namespace iogate::node {

/// What Slurm says of a step. None of it comes from the job's environment.
struct StepFacts {
  /// Its job, number, owner and node.
  service::StepUsage identity;
  /// As in the names of Slurm's cgroups.
  std::string name;
  /// The nodes that it spans.
  std::uint32_t nodes = 1;
  /// The path of iogate.conf.
  std::string site_file;
  service::Trust trust;
  Spool spool;
};

/// One thread samples the step and sends its reports, so that Slurm waits for neither.
class Step {
 public:
  Step(StepFacts facts, Options options);

  /// The thread starts with the first task.
  void task_started(pid_t task, std::optional<double> weight);
  void task_ended(pid_t task);
  void end();
  /// Waits a while for the last reports. Call when Slurm has finished with the step.
  void linger();

 private:
  enum class Stage { kRunning, kEnded, kReported };

  void start_thread();
  void set_stage(Stage stage);
  /// Also returns, with false, when a sample is wanted at once.
  bool ends_by(Time time);
  /// Has a sample taken now, if one has had to be left out.
  void catch_up();

  // These run on the thread.
  void run();
  void connect();
  void watch();
  bool wait_and_report(Time until);
  /// Returns whether the brake should hear of it at once.
  bool sample();
  void prepare_pauses();
  void update_map();
  void report_live(bool last);
  void report_to_controller();

  const StepFacts facts_;
  const Options options_;

  /// It guards these three.
  std::timed_mutex meter_mutex_;
  Meter meter_;
  std::optional<WeightRange> io_weight_;
  bool started_ = false;

  std::mutex stage_mutex_;
  std::condition_variable alarm_;
  /// Empty while there is no thread.
  std::optional<Stage> stage_;
  /// The SEs whose brakes are engaged.
  std::vector<std::string> braking_;
  bool has_news_ = false;
  bool has_missed_sample_ = false;
  bool wants_sample_ = false;

  Pauser pauser_{[this] { catch_up(); }};

  // Only the thread uses these.
  SiteFile site_;
  std::optional<LiveReports> live_;
  /// What the meter's map was made from, if not from the file, and when it is to be made again.
  std::shared_ptr<const service::NodeSettings> mapped_;
  Time map_expires_;
  std::vector<std::string> unresolved_;
  /// As of the latest sample: the whole streams on each SE in `braking_`, and the time paused.
  std::vector<long> braked_streams_;
  Seconds paused_for_{0};
  bool can_be_paused_ = false;
  /// The step's cgroup has been refused, and will be again.
  bool lacks_cpu_group_ = false;
  bool has_logged_lack_ = false;
};

}  // namespace iogate::node

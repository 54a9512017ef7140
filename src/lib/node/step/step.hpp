#pragma once

// One step on this node: a thread samples it, reports to the job service and takes its orders.

#include <condition_variable>
#include <mutex>
#include <optional>
#include <random>

#include "common/service/client.hpp"
#include "node/step/options.hpp"
#include "node/step/pauser.hpp"
#include "node/step/spool.hpp"
#include "node/step/step_cgroups.hpp"
#include "node/traffic/meter.hpp"
#include "node/traffic/sampling.hpp"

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

/// The public calls only leave word for the thread, and wait for it no more than a moment. The two
/// about tasks also work in a child that shares only slurmstepd's memory, as under contain_spank.
class Step {
 public:
  /// Starts the thread, which does nothing until the first task. The Step must never be destroyed.
  Step(StepFacts facts, Options options);

  /// Call before the task's program begins, and after Slurm has waited for it.
  void task_started(pid_t task);
  void task_ended(pid_t task);
  void end();
  /// Waits a while for the last report to arrive. Call when Slurm has finished with the step.
  void linger();

 private:
  enum class Stage { kRunning, kMeasured, kReported };

  /// What other threads have to tell this one.
  struct Mail {
    std::vector<pid_t> tasks;
    /// When the first task began and the last ended.
    std::optional<Time> began, ended;
    /// The SEs whose brakes are engaged.
    std::vector<std::string> braking;
    bool has_braking_changed = false;
    bool wants_sample = false;
  };

  /// Has a sample taken now, if one has had to be left out.
  void catch_up();

  // These run on the thread.
  void run();
  void set_stage(Stage stage);
  void connect();
  void watch();
  /// Returns early when the step ends, or a sample is wanted at once.
  Mail wait_until(Time time);
  void sample(const Mail& mail);
  void prepare_pauses(const Mail& mail);
  bool has_news_for_brake(const Mail& mail);
  void update_map();
  void report(bool last);
  void report_last();

  const StepFacts facts_;
  const Options options_;

  /// It guards these four.
  std::mutex mutex_;
  std::condition_variable alarm_;
  Mail mail_;
  bool has_missed_sample_ = false;
  Stage stage_ = Stage::kRunning;

  Pauser pauser_{[this] { catch_up(); }};

  // Only the thread uses these.
  Counters used_before_;
  StepCgroups cgroups_;
  std::optional<Meter> meter_;
  std::optional<service::Reporter> reporter_;
  service::StepUsage usage_;
  std::minstd_rand random_;
  traffic::SamplingState sampling_;
  /// When the latest sample and report were, and when the next report and count of steps are due.
  Time sampled_, reported_, report_due_, count_due_;
  /// What the meter's map was made from, and when it is to be made again.
  std::shared_ptr<const service::NodeSettings> mapped_;
  Time map_expires_;
  std::vector<std::string> unresolved_;
  /// What the service last heard: the whole streams on each SE whose brake is engaged.
  std::map<std::string, long> braked_streams_;
  /// Up to the latest sample, the time paused in all. Since then, the time suspended.
  Seconds paused_for_{0};
  Seconds suspended_for_{0};
  bool has_terminal_ = false;
  bool can_be_paused_ = false;
  /// The step's cgroup has been refused, and will be again.
  bool lacks_cpu_group_ = false;
  bool has_logged_lack_ = false;
  bool has_logged_absence_ = false;
};

}  // namespace iogate::node

#pragma once

// Adds up what nodes, transfers and the gate tell of the runs that are still going on. It has no
// file, thread or clock, so the simulator uses it too.

#include <functional>
#include <limits>
#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "common/service/messages.hpp"
#include "common/state/live_jobs.hpp"
#include "monitor/record/run_record.hpp"

namespace iogate {

/// One step on one node, as of its latest report. Only what a later report has beyond this is new.
struct StepTotals {
  /// Its number, its node, and when it began there.
  using Key = std::tuple<std::uint32_t, std::string, std::int64_t>;

  Seconds wall{0};
  double cpu_seconds = 0;
  std::map<std::string, Amounts> by_storage{};
  double wait_seconds = 0;
  double streams_now = 0;
  bool has_ended = false;
  WallTime heard{};
};

/// A run as it is saved. The three parts are written together, so they agree after any crash.
struct SavedRun {
  RunRecord record;
  /// Empty once no more reports are expected.
  std::optional<std::map<StepTotals::Key, StepTotals>> steps{};
  /// What has been added since it was last saved, by Unix minute and SE.
  std::map<std::pair<std::int64_t, std::string>, Amounts> minutes{};
};

/// What one step on one node has done since its last report.
struct StepWork {
  std::uint64_t step = 0;
  /// The cost_key() of its job's class.
  std::uint64_t kind = 0;
  Seconds age{0};
  Seconds length{0};
  bool has_ended = false;
  /// Each SE that it has ever used.
  std::vector<std::pair<std::string, Amounts>> by_storage{};
};

class OpenRuns {
 public:
  /// Call it first, with the runs that were open when the record was last written.
  void restore(std::vector<SavedRun> runs, RunId last_id, WallTime now);

  void take(const Run& told, WallTime now);
  /// `interval` is how often steps report. Returns what is new in the report.
  StepWork take(const service::StepUsage& report, Seconds interval, WallTime now);
  /// Notes the transfers and pauses of running jobs.
  void take(const LiveJobs& live);
  /// Ends the runs whose ends are no longer worth waiting for, and lets go of old ones.
  void advance(WallTime now);

  /// Null for a job that is not running.
  const RunRecord* running(std::uint32_t job) const;
  /// Gives each record that has changed since the last call to `teaches`, and notes its answer.
  void visit_changed(const std::function<bool(const RunRecord&)>& teaches);
  /// The runs that have news of a start or an end or, with `all`, any news.
  std::vector<SavedRun> take_unsaved(bool all);

 private:
  struct Open : SavedRun {
    WallTime heard{};
    /// When the gate or the batch script first said that it had ended. `record` says so once the
    /// nodes' last reports have had time to arrive.
    std::optional<WallTime> end_told{};
    std::optional<WallTime> ended_at_gate{};
    /// Over its steps.
    double wait_seconds = 0;
    double streams_now = 0;
    int running_steps = 0;
    std::optional<std::int64_t> batch_began{};
    std::int64_t first_began = std::numeric_limits<std::int64_t>::max();
  };

  Open* newest(std::uint32_t job);
  Open& begin(std::uint32_t job, WallTime now);
  Open& run_of(const service::StepUsage& report, const StepTotals::Key& key, WallTime now);
  static void count(Open& run, const StepTotals::Key& key, const StepTotals& step, int sign);
  bool add_traffic(Open& run, const service::StepUsage& report, StepTotals& step, StepWork& work,
                   WallTime now);
  void end_if_due(Open& run, WallTime now);
  void note_news(const Open& run, bool is_urgent);

  std::unordered_map<RunId, Open> runs_;
  /// Oldest first. A job has several for a while after it is requeued.
  std::unordered_map<std::uint32_t, std::vector<RunId>> by_job_;
  RunId last_id_ = 0;
  std::unordered_set<RunId> changed_;
  std::unordered_set<RunId> unsaved_;
  std::unordered_set<RunId> urgent_;
  std::vector<SavedRun> closed_;
};

}  // namespace iogate

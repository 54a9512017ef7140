#pragma once

// Feeds the record with what nodes and the gate tell of jobs, and publishes the costs that follow
// from it.

#include "common/util/log.hpp"
#include "monitor/costs/bookkeeper.hpp"
#include "monitor/daemon/node_roll.hpp"
#include "monitor/jobs/report_inbox.hpp"
#include "monitor/record/record_thread.hpp"
#include "monitor/slowdown/nodes_view.hpp"

namespace iogate {

/// For one StateDir. Until the record has been read, reports wait and the last costs stand.
class RecordKeeper {
 public:
  /// It passes the steps' work on to `nodes`, which must outlive it.
  RecordKeeper(std::shared_ptr<const Config> config, std::optional<uid_t> slurm_user,
               std::shared_ptr<service::ReportInbox> inbox, slowdown::NodesView& nodes,
               const DetachedThreads& threads);
  RecordKeeper(const RecordKeeper&) = delete;
  RecordKeeper& operator=(const RecordKeeper&) = delete;
  /// Saves all that it knows.
  ~RecordKeeper();

  const std::string& state_dir() const { return config_->state_dir; }
  void configure(std::shared_ptr<const Config> config);
  /// Takes in the news, and has the starts and ends saved. Call it several times a second.
  void collect();
  /// Call once a poll interval, with the running jobs before they are published.
  void conclude(LiveJobs& live, const NodeRoll::Failures& failures);

 private:
  bool resume();
  void publish(const std::shared_ptr<const Costs>& costs);

  std::shared_ptr<const Config> config_;
  std::optional<uid_t> slurm_user_;
  std::shared_ptr<service::ReportInbox> inbox_;
  slowdown::NodesView& nodes_;
  RecordThread record_;
  bool has_resumed_ = false;
  Bookkeeper books_;
  NodeRoll roll_;
  RunsPosition position_;
  std::shared_ptr<const Costs> published_;
  bool has_new_ends_ = false;
  Time next_publication_ = Time::min();
  Time next_save_ = Time::min();
  Log log_;
};

}  // namespace iogate

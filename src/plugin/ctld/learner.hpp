#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "monitor/usage/learned.hpp"
#include "monitor/usage/store_file.hpp"
#include "plugin/ctld/site.hpp"

namespace iogate::ctld {

/// Takes the nodes' reports and turns them into learned weights. It has a thread of its own, so
/// that flushing the store to disk never makes a load reading late.
class Learner {
 public:
  /// Whether a request to the submit hook is a node's report rather than a job.
  static bool is_report(const job_desc_msg_t* request);
  /// Keeps a started job's name and comment for its report, before an update changes them. Needs
  /// the job write lock.
  static void remember_start(job_record_t* job, const job_desc_msg_t* update);

  /// Needs the job read lock. The result is never success, which would have Slurm carry on with the
  /// request: ESLURM_ALREADY_DONE stands for it.
  int receive(const Site& site, const job_desc_msg_t* request, uid_t sender);
  /// Does the file IO, under no controller lock. Returns whether the weights have changed.
  bool work(const std::shared_ptr<const Site>& site);
  /// Makes the newest weights those of every Site. Needs the job write lock.
  void publish();
  /// Whether work() has read the store.
  bool has_loaded() const { return has_loaded_; }

 private:
  struct Arrival {
    UserClass key;
    MeasuredJob step;
    bool whole;
  };

  bool reload(const Config& config);
  void save();
  bool teach(const Config& config);

  std::atomic<bool> has_loaded_ = false;
  std::mutex mutex_;
  std::vector<Arrival> arrivals_;
  /// Null while nothing has been learned.
  std::shared_ptr<const LearnedWeights> weights_;

  // Only work() uses these.
  std::shared_ptr<const Site> site_;
  StoreFile file_;
  UsageStore store_;
  bool unsaved_ = false;
  Time next_save_;
  std::string save_problem_;
};

}  // namespace iogate::ctld

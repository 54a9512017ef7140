#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "gate/queue/cost_query.hpp"
#include "gate/queue/engine.hpp"

#include "plugin/ctld/node_slots.hpp"
#include "plugin/ctld/run_log.hpp"
#include "plugin/ctld/site.hpp"

namespace iogate::ctld {

/// The plugins that slurmctld has loaded.
struct Roles {
  bool burst_buffer = false;
  bool select = false;

  bool gates() const { return burst_buffer || select; }
};

/// Joins a queue engine to slurmctld, under one configuration. The controller's job lock guards it:
/// const members need the read lock, the others the write lock, and a sweep scheduler_locks().
class SlurmHost final : private Host {
 public:
  SlurmHost(std::shared_ptr<const Site> site, Mode mode, Roles roles,
            std::function<void(Urgency)> request_sweep);

  Engine& engine() { return engine_; }
  const Engine& engine() const { return engine_; }
  const Site& site() const { return *site_; }

  /// Why a job that is being submitted could not start now, if so.
  std::optional<std::string> forecast(const Classification& job,
                                      const job_desc_msg_t* request) const;
  /// What the job would be charged if it waits, and otherwise what it is or was charged.
  Classification cost_of(const job_record_t* job) const;
  /// Adds why a waiting job is held or, in observe mode, would be.
  void add_reason(job_record_t* job, CostAnswer& answer) const;

  /// Parks a new job at once if it has to wait.
  void created(job_record_t* job);
  StartAnswer may_start(job_record_t* job);
  int select(job_record_t* job, bitstr_t* nodes, bool run_now, const StockTest& stock);
  void began(job_record_t* job, RunLog& runs);
  void ended(job_record_t* job);

 private:
  Time now() const override { return steady_now(); }
  WallTime wall() const override { return wall_now(); }
  std::uint32_t cluster_cpus() const override { return ::cluster_cpus; }
  void request_sweep(Urgency urgency) override { request_sweep_(urgency); }
  std::vector<JobId> list_jobs() override;
  std::optional<JobView> review(JobId id) override;
  Classification weigh(JobId id) override;
  Obstacle probe(JobId id) override;
  void expect_start(JobId id, std::optional<WallTime> time) override;
  void hold(JobId id, JobView::Wait wait, const Verdict& verdict, const Demand& demand) override;
  void release(JobId id) override;
  int set_boost(JobId id, int boost) override;
  bool competes(JobId id, JobId first_id) override;
  Verdict check_placement(JobId id, const Demand& demand) override;
  void note_running(JobId id, const Demand& demand) override;
  void note_ended(JobId id) override;

  Classification classify(const job_record_t* job) const;
  Decision admit(job_record_t* job);
  void correct_reason(job_record_t* job) const;
  std::string reason_for(const job_record_t* job, const Verdict& verdict, const Demand& demand,
                         Wording wording = Wording::kSteady) const;

  std::shared_ptr<const Site> site_;
  Mode mode_;
  Roles roles_;
  std::function<void(Urgency)> request_sweep_;
  std::optional<NodeSlots> nodes_;
  bool has_listed_ = false;
  Engine engine_;
};

}  // namespace iogate::ctld

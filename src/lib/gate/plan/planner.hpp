#pragma once

#include <deque>
#include <span>
#include <vector>

#include "gate/plan/first_in_line.hpp"
#include "gate/plan/line.hpp"
#include "gate/plan/shares.hpp"

namespace iogate {

/// Walks the queue, charging each released job to a copy of the ledger, so that the jobs it
/// releases can all start and leave in order.
///
/// Slurm's order holds between bands, which are runs of jobs with the same reservation and tier, or
/// with a priority from an admin. Within a band, jobs go by their Standing first.
///
/// It works in steps, between which jobs may start and end. The plan is then a little out of date,
/// which is safe: Gate::admit() checks each start against the real ledger.
class Planner {
 public:
  /// `queue` is in the scheduler's order. It and `gate` must outlive the planner.
  Planner(const Gate& gate, std::span<Waiting> queue, ObstacleProbe probe, Time now,
          WallTime wall = {});
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  /// Deals with one job. Returns false once the queue's verdicts are filled in.
  bool step();
  Plan take_plan() { return std::move(plan_); }

 private:
  enum class Stage { kSurvey, kDivide, kUrgent, kBands, kCount, kDone };
  enum class Turn { kInOrder, kOverdue };

  /// What this plan has done on one resource.
  struct Promises {
    std::vector<Holding> holdings;
    /// The slots of a released job that waits for nodes.
    double kept = 0;
    double boosted = 0;
    /// Releases that need no charge. Jobs that wait for nodes earn them, so the search for a job
    /// that can start widens geometrically.
    double uncharged = 0;
    bool has_overdue_job = false;
    /// One whose user has a full share. It goes first among the borrowers.
    Waiting* overdue_borrower = nullptr;
    Line line;
  };

  /// Returns false once the stage has nothing left to do.
  bool step_in_stage();
  void order_urgent();
  void survey(Waiting& job);
  void divide(ResourceId id);
  void serve_urgent(Waiting& job);
  bool step_in_band();
  void begin_borrowing();
  void count(Waiting& job);

  /// Returns whether tasks remain that lack the standing.
  bool serve(Waiting& job, Turn turn, Standing standing);
  Verdict decide(const Waiting& job, bool overdue) const;
  void release(Waiting& job, const Verdict& verdict);
  void release_without_nodes(Waiting& job, ResourceId storage);
  void promise(const Waiting& job, ResourceId storage);
  void refuse(Waiting& job, const Verdict& verdict, bool overdue);
  void keep_room_for(const Waiting& job, ResourceId id, bool overdue);
  void keep_file_places(Waiting& job);
  int boost_for(const Waiting& job, ResourceId storage);
  bool is_overdue(const Waiting& job) const;

  const Gate& gate_;
  std::span<Waiting> queue_;
  WallTime wall_;
  Plan plan_;
  const Judge real_;
  Ledger draft_;
  std::vector<KeptRoom> rooms_;
  PromisedFiles promised_files_;
  const Judge judge_;
  Shares shares_;
  FirstInLine first_in_line_;
  std::vector<Promises> promises_;
  /// Released jobs that wait for nodes, by pool and SE.
  std::unordered_map<std::uint64_t, int> node_waiters_;

  Stage stage_ = Stage::kSurvey;
  std::size_t next_ = 0;
  std::vector<Waiting*> urgent_;
  /// The band's first job in `queue_`, its jobs of this standing or worse, and those of a worse
  /// one.
  std::size_t band_ = 0;
  Standing standing_ = Standing::kLight;
  std::deque<Waiting*> current_;
  std::deque<Waiting*> deferred_;
  /// In the order in which they will leave.
  std::vector<Waiting*> served_;
};

}  // namespace iogate

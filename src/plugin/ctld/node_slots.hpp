#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "gate/policy/verdict.hpp"

#include "plugin/ctld/hooks.hpp"

namespace iogate::ctld {

/// Keeps each node within its IO slots, and spreads IO-bound and same-file jobs over nodes.
class NodeSlots {
 public:
  explicit NodeSlots(const Config& config);

  void add(const job_record_t* job, const Demand& demand);
  /// Call for every job that ends: any of them may free a node that has room.
  void remove(JobId id, Time now);

  /// Runs the stock test on the nodes that have room, the least loaded first.
  int place(job_record_t* job, const Demand& demand, bitstr_t* nodes, bool run_now,
            const StockTest& stock, Time now);

  /// Refuses a job if one like it lately found free CPUs, but only on nodes without IO room. Left
  /// in Slurm's queue, it would keep other jobs from those CPUs.
  Verdict check(const job_record_t* job, const Demand& demand, Time now) const;
  bool is_crowded() const { return !crowded_.empty(); }
  /// Drops what is out of date.
  void expire(Time now);

 private:
  struct Part {
    int node;
    double slots;
  };
  struct Placed {
    std::vector<Part> parts;
    std::vector<FileKey> files;
  };
  /// Covers every IO-bound job of the same kind, or light ones would starve a heavy one.
  struct Crowding {
    JobId job;
    std::uint64_t kind;
    Time since;
  };

  static std::vector<Part> parts_of(const job_record_t* job, double slots);
  double used(int node) const;
  bool has_room(int node, double slots) const;
  /// Growing sets of the nodes in `allowed`, best first; the last is all of them.
  std::vector<Bitmap> tiers(const Demand& demand, bitstr_t* allowed) const;
  int try_nodes(job_record_t* job, double slots, bitstr_t* nodes, bool may_preempt,
                const StockTest& stock) const;
  bool is_current(const Crowding& crowding, Time now) const;

  std::optional<double> default_limit_;
  std::unordered_map<int, double> limits_;
  std::vector<double> used_;
  std::unordered_map<JobId, Placed> placed_;
  /// The number of running jobs, by file and node.
  std::unordered_map<FileKey, std::unordered_map<int, int>> readers_;
  std::vector<Crowding> crowded_;
  Time last_end_;
};

}  // namespace iogate::ctld

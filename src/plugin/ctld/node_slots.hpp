#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "policy/demand.hpp"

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

  /// Whether a job like this one lately found free CPUs, but only on nodes without IO room. Left in
  /// Slurm's queue, it would keep other jobs from those CPUs.
  bool is_crowded_out(const job_record_t* job, const Demand& demand, Time now) const;
  /// Drops what is out of date. Returns whether any kind of job is still crowded out.
  bool expire(Time now);

  /// What the job costs on its nodes together.
  static float slots_of(const job_record_t* job, const Demand& demand);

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
  struct BitmapFree {
    void operator()(bitstr_t* bitmap) const { FREE_NULL_BITMAP(bitmap); }
  };
  using Bitmap = std::unique_ptr<bitstr_t, BitmapFree>;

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

// Slurm lets an admin raise a time limit past all of these, and then ends the job at them anyway.

#include "plugin/ctld/latest_end.hpp"

#include <algorithm>

#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

constexpr double kMinute = 60;

/// Gathers the least room that any limit leaves.
class Room {
 public:
  explicit Room(const job_record_t* job) : job_(job) {}

  void end_by(time_t moment) { leave(difftime(moment, job_->end_time)); }
  void leave(double seconds) { least_ = std::min(least_, Seconds(seconds)); }
  Seconds least() const { return least_; }

  /// MaxTRESMins. Slurm ends a job in the minute in which it reaches one.
  void heed_job_minutes(const std::uint64_t* limits) {
    for_each_limit(limits, [this](int /*tres*/, double seconds, double count) {
      leave(seconds / count - kMinute * job_->time_limit);
    });
  }

  /// GrpTRESMins, of which the group's running jobs may use all that their limits allow.
  template <typename Usage>
  void heed_group_minutes(const std::uint64_t* limits, const Usage& usage) {
    const double factor = job_->qos_ptr != nullptr ? std::max(job_->qos_ptr->usage_factor, 1.0) : 1;
    for_each_limit(limits, [&](int tres, double seconds, double count) {
      const auto used = static_cast<double>(usage.usage_tres_raw[tres]);
      const auto booked = static_cast<double>(usage.grp_used_tres_run_secs[tres]);
      leave((seconds - used - booked) / (count * factor));
    });
  }

 private:
  template <typename Action>
  void for_each_limit(const std::uint64_t* limits, Action action) const {
    if (limits == nullptr || job_->tres_alloc_cnt == nullptr) return;
    for (int tres = 0; tres < static_cast<int>(slurmctld_tres_cnt); ++tres) {
      const std::uint64_t count = job_->tres_alloc_cnt[tres];
      if (limits[tres] == INFINITE64 || count == 0 || count == NO_CONSUME_VAL64) continue;
      action(tres, kMinute * static_cast<double>(limits[tres]), static_cast<double>(count));
    }
  }

  const job_record_t* job_;
  Seconds least_ = Seconds::max();
};

bool shares_anything(job_record_t* job, slurmctld_resv_t* reservation) {
  return license_list_overlap(job->license_list, reservation->license_list) ||
         (reservation->node_bitmap != nullptr && job->node_bitmap != nullptr &&
          bit_overlap_any(reservation->node_bitmap, job->node_bitmap) != 0);
}

void heed_reservations(job_record_t* job, Room& room) {
  const time_t now = time(nullptr);
  for (slurmctld_resv_t* reservation : items_in<slurmctld_resv_t>(resv_list)) {
    if (reservation == job->resv_ptr) {
      if ((reservation->flags & RESERVE_FLAG_FLEX) == 0) room.end_by(reservation->end_time);
      continue;
    }
    // A floating reservation keeps its distance from the present.
    const bool floats = (reservation->flags & RESERVE_FLAG_TIME_FLOAT) != 0;
    const time_t start = reservation->start_time + (floats ? now : 0);
    // Slurm has let the job run beside those that had begun by its start.
    const bool is_ahead = start > job->start_time && (floats || reservation->end_time > now);
    if (is_ahead && shares_anything(job, reservation)) room.end_by(start);
  }
}

void heed_accounting(job_record_t* job, Room& room) {
  // With "safe", these limits keep jobs from starting, and end none.
  if ((accounting_enforce & ACCOUNTING_ENFORCE_LIMITS) == 0 ||
      (accounting_enforce & ACCOUNTING_ENFORCE_SAFE) != 0) {
    return;
  }
  assoc_mgr_lock_t levels{};
  levels.assoc = levels.qos = levels.tres = READ_LOCK;
  const AccountingLock lock(levels);
  slurmdb_qos_rec_t* of_partition = job->part_ptr != nullptr ? job->part_ptr->qos_ptr : nullptr;
  for (const slurmdb_qos_rec_t* qos : {job->qos_ptr, of_partition}) {
    if (qos == nullptr) continue;
    room.heed_job_minutes(qos->max_tres_mins_pj_ctld);
    room.heed_group_minutes(qos->grp_tres_mins_ctld, *qos->usage);
    if (qos->grp_wall == INFINITE) continue;
    const double left = kMinute * qos->grp_wall - qos->usage->grp_used_wall;
    room.leave(left / std::max(qos->usage->grp_used_jobs, 1U) -
               difftime(job->end_time, time(nullptr)));
  }
  for (const slurmdb_assoc_rec_t* association = job->assoc_ptr; association != nullptr;
       association = association->usage->parent_assoc_ptr) {
    room.heed_job_minutes(association->max_tres_mins_ctld);
    room.heed_group_minutes(association->grp_tres_mins_ctld, *association->usage);
  }
}

}  // namespace

Seconds room_after_end(job_record_t* job) {
  if (job->preempt_time != 0) return Seconds(0);
  Room room(job);
  if (job->deadline != 0 && job->deadline != NO_VAL) room.end_by(job->deadline);
  heed_reservations(job, room);
  heed_accounting(job, room);
  return room.least();
}

}  // namespace iogate::ctld

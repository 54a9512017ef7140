#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "gate/queue/engine.hpp"
#include "monitor/costs/bookkeeper.hpp"

namespace unit {

using iogate::JobId;
using iogate::Seconds;
using iogate::Time;

struct FakeJob {
  double weight = 1;
  std::uint32_t cpus = 1;
  Seconds runtime{10};
  Seconds time_limit = Seconds::max();
  std::uint32_t priority = 1;
  /// That of its partition.
  std::uint32_t tier = 0;
  bool is_pinned = false;
  bool is_reserved = false;
  /// The scheduler cannot start it, as for want of a licence.
  bool is_blocked = false;
  /// If not 0, the job submits one of so many CPUs as it starts, and ends when that has.
  std::uint32_t child_cpus = 0;
  /// If set, the site's rules weigh the job by this name and by `comment`, and `weight` is unused.
  std::optional<std::string> name{};
  std::string comment{};
  std::uint32_t uid = 0;
  std::string account{};
  /// The id of its array's first task.
  std::optional<JobId> array{};
  /// What its node reports while it runs.
  double streams = 0;
  /// After this much it only computes. A crowd on the SE makes it last longer.
  Seconds reads_for = Seconds::max();
  bool fails = false;

  // The cluster fills in the rest.
  Time submitted{};
  std::optional<Time> started{};
  std::optional<Time> ended{};
  std::optional<JobId> child{};
  iogate::JobView::Wait wait = iogate::JobView::Wait::kUntried;
  int boost = 0;
  std::uint32_t updates = 0;
  std::string reason{};
  double stream_seconds = 0;
  double reported_seconds = 0;
  Seconds read_for{0};
  Seconds waited_for_storage{0};

  double streams_now() const { return read_for < reads_for ? streams : 0; }

  Seconds waited() const { return started.value_or(Time::max()) - submitted; }
};

/// A scheduler on a fake clock, with one pool of CPUs and one SE. Like Slurm, it tries only the
/// first hundred jobs that are not parked, and backfills around the first that has to wait for
/// CPUs.
class FakeCluster final : private iogate::Host {
 public:
  /// `keys` are those of the SE, and `parameters` SchedulerParameters.
  FakeCluster(std::uint32_t cpus, const std::string& keys, const std::string& parameters = "");

  JobId submit(FakeJob job);
  void set_blocked(JobId id, bool is_blocked);
  /// As "scontrol update" does to a waiting job: it is no longer parked, and Slurm tries it.
  void update(JobId id, const std::function<void(FakeJob&)>& change);
  /// As "iogate override" does.
  void order(const iogate::Overrides::Entry& entry);
  void close_storage() { order({"se1", iogate::Overrides::Action::kClose}); }
  /// Advances the clock by a tenth of a second.
  void step();
  void run(Seconds duration);
  /// Returns whether all jobs ended within `limit`.
  bool run_to_end(Seconds limit);

  Time now() const override { return now_ += time_per_clock_reading; }
  const iogate::Engine& engine() const { return engine_; }
  double slots_in_use() const;
  double open_streams() const;
  std::uint32_t idle_cpus() const { return idle_; }

  /// By id.
  std::deque<FakeJob> jobs;
  /// What the monitor reads, once a second. Empty while it is dead.
  std::optional<double> load = 0.7;
  /// If set, `load` is that of other clients, and so many slots in use add 1 to it.
  std::optional<double> optimum;
  /// Whether the job service writes its file.
  bool measures = false;
  /// Beyond so many streams, each is served in proportion.
  double capacity = 1e9;
  /// What each look at a job adds to the clock.
  Seconds cost_per_job{0};
  /// The same for each look at the clock itself.
  Seconds time_per_clock_reading{0};
  /// Called whenever a sweep lets go of the scheduler's lock before it has finished.
  std::function<void()> between_slices;
  Seconds longest_slice{0};
  Seconds sweeping_time{0};

 private:
  /// The CPUs that are set aside for the first job that has to wait for some.
  struct Reservation {
    Time start;
    std::uint32_t spare;
  };

  iogate::WallTime wall() const override { return iogate::WallTime(now_.time_since_epoch()); }
  std::uint32_t cluster_cpus() const override { return cpus_; }
  void request_sweep(iogate::Urgency urgency) override { timer_.request(urgency, now_); }
  std::vector<JobId> list_jobs() override;
  std::optional<iogate::JobView> review(JobId id) override;
  iogate::Classification weigh(JobId id) override;
  iogate::Obstacle probe(JobId id) override;
  void hold(JobId id, iogate::JobView::Wait wait, const iogate::Verdict& verdict,
            const iogate::Demand& demand) override;
  void release(JobId id) override;
  int set_boost(JobId id, int boost) override { return jobs[id].boost = boost; }

  iogate::JobView view_of(JobId id) const;
  void poll();
  void serve_streams();
  void tell_of(JobId id);
  void report(JobId id);
  void end_jobs();
  void sweep_until(Time end);
  void pass();
  void try_job(JobId id, std::optional<Reservation>& reserved);
  Reservation reserve(std::uint32_t cpus) const;
  void start(JobId id);

  const iogate::Config config_;
  const iogate::Classifier classifier_{config_};
  const std::uint32_t cpus_;
  std::uint32_t idle_;
  mutable Time now_{Seconds(1000)};
  Time next_poll_ = now_;
  Time served_until_ = now_;
  iogate::Inputs inputs_;
  iogate::Room room_;
  iogate::Bookkeeper books_;
  std::vector<JobId> waiting_;
  std::vector<JobId> running_;
  bool wants_pass_ = false;
  iogate::SweepTimer timer_;
  iogate::Engine engine_;
};

}  // namespace unit

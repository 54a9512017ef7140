#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "common/config/unix_names.hpp"
#include "common/service/credential.hpp"
#include "common/service/storage_map.hpp"
#include "common/state/inputs.hpp"
#include "gate/policy/classify.hpp"
#include "monitor/steer/file_readers.hpp"
#include "monitor/steer/job_table.hpp"
#include "monitor/steer/storage_streams.hpp"
#include "monitor/steer/time_accounts.hpp"
#include "monitor/steer/transfer_groups.hpp"

namespace iogate::service {

/// All that the job service knows of running jobs, and what it tells them: which transfer may
/// begin, and which step must pause. After any other call, decide() gives the messages to send.
class Steering {
 public:
  struct Decisions {
    std::vector<std::pair<ClientId, Message>> messages;
    /// For every reporter, if it has changed.
    std::optional<Braking> braking;
  };

  /// It must come first. Transfers and steps stay as they are.
  void configure(std::shared_ptr<const Config> config, UnixNames names, Time now);
  /// The configuration's Mount and Hosts, once the name service has answered for them.
  void use(traffic::StorageMap map) { map_ = std::move(map); }
  /// What slurm.conf says now. Off and observe go before the configuration, which may be older.
  void set_mode(Mode mode);
  /// For a service that has just started or was stalled. No slot is granted until the holders from
  /// before have had time to come back.
  void await_holders(Time now);

  /// Call with each new reading or order.
  void update(std::shared_ptr<const Inputs> inputs, Time now, WallTime wall);
  void report(ClientId id, StepUsage usage, Time now);
  /// The first call is the request, and later ones are signs of life.
  void transfer(ClientId id, const Identity& who, const Transfer& message, Time now);
  /// For any connection that has closed.
  void leave(ClientId id, Time now);

  /// The jobs that lose time or are about to, for the gate.
  std::vector<Delay> delays(Time now) const { return accounts_.delays(now); }
  /// Call once a gate has been seen. Until then nothing is known of time limits, so no job is
  /// paused and no wait is cut short.
  void expect_gate() { accounts_.expect_gate(); }
  /// The gate's answer.
  void allow(const std::vector<Allowance>& allowances, Time now);

  Decisions decide(Time now, WallTime wall);
  /// When to call decide(), if nothing happens before.
  Time due() const;

  const Braking& braking() const { return braking_; }
  /// A job that has only transfers is listed while it has some.
  std::vector<JobUsage> jobs(Time now) const;
  LiveJobs live_jobs(Time now, WallTime wall) const;
  std::vector<StorageStreams::Figures> figures() const;
  StreamRoom stream_room() const;

 private:
  /// What depends on the configuration.
  struct Site {
    Site(std::shared_ptr<const Config> given, UnixNames unix_names);

    std::shared_ptr<const Config> config;
    UnixNames names;
    Classifier classifier{*config};
    std::vector<Resource> resources = resources_of(*config);
    AppliedInputs inputs{*config};
    FileReaders readers{*config};
  };
  struct Storage {
    /// kNoResource once it is no longer configured.
    ResourceId id = kNoResource;
    StorageStreams streams;
    Time due = Time::max();
    /// When to look again for light users among the waiters.
    Time next_division = Time::min();
  };
  struct Step {
    JobId job = 0;
    bool can_be_paused = false;
    /// At its latest sample, by SE.
    std::vector<std::pair<std::string, double>> streams{};
  };
  /// The steps of one job, on all its nodes.
  struct Job {
    struct Streams {
      double pausable = 0;
      double exempt = 0;
      int steps = 0;
    };

    uid_t uid = 0;
    std::set<ClientId> pausable_steps{};
    int steps = 0;
    /// The sums over its steps, by SE.
    std::map<std::string, Streams> streams{};
    /// The one SE whose brake may pause it. Empty if none may.
    std::string braked_by{};
    std::optional<Time> paused_since{};
    /// In observe mode a pause is only counted, as `would_pause_for`.
    bool is_pause_real = false;
    Seconds paused_for{0};
    Seconds would_pause_for{0};

    Seconds paused_at(Time now) const {
      return paused_for + (is_pause_real ? now - paused_since.value_or(now) : Seconds(0));
    }
  };
  struct Holder {
    /// Its job is 0 if it has none, and the transfer is then in no list of jobs.
    TransferGroups::Key group;
    std::string storage;
    std::optional<Progress> progress{};
    Time started_at{};
  };

  const Config& config() const { return *site_->config; }
  Mode mode() const { return mode_ != Mode::kEnforce ? mode_ : config().settings.mode; }
  bool enforces() const { return mode() == Mode::kEnforce; }
  /// For a change, after which decide() looks at the SE again.
  Storage& touch(const std::string& name, Time now);
  void refresh(Time now, WallTime wall);
  void poll(Time now);
  void check_accounts(Time now);
  void tell_owner(const JobKey& key, Time now);

  // In steering_steps.cpp.
  /// The streams of a job that no transfer slot stands for.
  double uncovered(JobId job, uid_t uid, const std::string& storage, double streams) const;
  /// Adds the step to its job's sums, or with a `sign` of -1 takes it out.
  void count(ClientId id, int sign);
  /// Tells the brakes what the job uses now, and forgets what it no longer does.
  void review(JobId id, Time now);
  Brake::Use use_of(JobId id, const Job& job, const std::string& storage) const;
  /// The lowest of the limits that an admin has set for the job's user or account, or null.
  const PartyLimit* limit_on(const JobKey& key, const std::string& storage) const;
  void forget_step(ClientId id, Time now);
  void set_paused(JobId id, bool is_paused, Time now);
  void apply_brake(const std::string& name, Time now);
  void add_pauses(JobUsage& usage, Time now) const;

  // In steering_transfers.cpp.
  void add_transfer(ClientId id, const Identity& who, const Transfer& message, Time now);
  /// `excuse` is empty if it is the transfer's turn.
  void grant(ClientId id, std::string excuse, Time now);
  void start_transfer(ClientId id, Time now);
  /// Empty for a transfer that has ended.
  void set_progress(ClientId id, std::optional<Progress> progress, Time now);
  void log_transfer(const Holder& holder, int held, int awaited, Time now);
  void charge_file(ClientId id, const Storage& storage, Time now);
  bool may_read(ResourceId storage, FileKey file, Time now, Time& retry_at) const;
  Turn turn_of(ClientId id, Time now) const;
  Time opens_at() const { return has_inputs_ ? opens_at_ : opens_by_; }
  void grant_slots(Storage& storage, Time now);
  void unblock(const TransferGroups::Key& key, Time now);
  void unblock_all(Time now);
  void end_waits(const JobKey& key, Time now);
  void forget_transfer(ClientId id, Time now);

  // In steering_lists.cpp.
  /// Whether nothing speaks against the job being that user's, and running.
  bool is_credible(const TransferLog::Key& key) const;

  std::unique_ptr<Site> site_;
  traffic::StorageMap map_;
  Mode mode_ = Mode::kEnforce;
  std::shared_ptr<const Inputs> inputs_ = std::make_shared<const Inputs>();
  bool has_inputs_ = false;
  /// No slot is granted before the first time, which holders that return put off up to the second.
  Time opens_at_ = Time::min();
  Time opens_by_ = Time::min();
  JobTable table_;
  TransferLog log_;
  TransferGroups groups_;
  TimeAccounts accounts_;
  std::map<std::string, Storage> storage_;
  std::set<std::string> touched_;
  /// The SEs that have a `due`.
  std::set<std::pair<Time, std::string>> timers_;
  std::unordered_map<ClientId, Step> steps_;
  std::unordered_map<JobId, Job> jobs_;
  std::unordered_map<ClientId, Holder> holders_;
  Braking braking_;
  Decisions pending_;
  Time next_poll_ = Time::min();
  Time next_check_ = Time::min();
};

}  // namespace iogate::service

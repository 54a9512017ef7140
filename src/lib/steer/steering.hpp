#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "config/unix_names.hpp"
#include "policy/classify.hpp"
#include "queue/inputs.hpp"
#include "service/credential.hpp"
#include "steer/file_readers.hpp"
#include "steer/job_table.hpp"
#include "steer/storage_streams.hpp"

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

  /// No slot is granted before `open_at`, so that the holders from before a restart can come back.
  explicit Steering(Time open_at = Time::min()) : open_at_(open_at) {}

  /// It must come first. Transfers and steps stay as they are.
  void configure(std::shared_ptr<const Config> config, UnixNames names, Time now);
  /// Call with each new reading or order.
  void update(std::shared_ptr<const Inputs> inputs, Time now, WallTime wall);
  void report(ClientId id, StepUsage usage, Time now);
  /// The first call is the request, and later ones are signs of life.
  void transfer(ClientId id, const Identity& who, const Transfer& message, Time now);
  /// For any connection that has closed.
  void leave(ClientId id, Time now);

  Decisions decide(Time now, WallTime wall);
  /// When to call decide(), if nothing happens before.
  Time due() const;

  const Braking& braking() const { return braking_; }
  /// A job that has only transfers is listed while it has some.
  std::vector<JobUsage> jobs(Time now) const;
  LiveJobs live_jobs(Time now, WallTime wall) const;
  std::vector<StorageStreams::Figures> figures() const;
  Room room() const;

 private:
  /// What depends on the configuration. The gate in it keeps the budgets and the same-file rules.
  struct Site {
    Site(std::shared_ptr<const Config> given, UnixNames unix_names);

    std::shared_ptr<const Config> config;
    UnixNames names;
    Classifier classifier{*config};
    Gate gate{*config};
    AppliedInputs inputs{*config};
    FileReaders readers;
  };
  struct Storage {
    /// kNoResource once it is no longer configured.
    ResourceId id = kNoResource;
    StorageStreams streams;
    Time due = Time::max();
  };
  struct Step {
    std::uint32_t job = 0;
    uid_t uid = 0;
    /// The SEs whose brakes know it.
    std::vector<std::string> storage{};
    /// What the rules say of `record`. Empty until they are asked.
    std::optional<bool> may_be_paused{};
    std::optional<JobRecord> record{};
    /// Neither its node nor a rule has ruled it out.
    bool is_pausable = false;
    /// In observe mode.
    Seconds would_pause_for{0};
    std::optional<Time> would_pause_since{};
  };
  struct Holder {
    /// With no job, the transfer is in no list of jobs.
    std::optional<std::uint32_t> job;
    uid_t uid = 0;
    std::string storage;
    /// What it had moved when it last counted as moving.
    double bytes = 0;
    Time started_at{};
  };

  const Config& config() const { return *site_->config; }
  bool enforces() const { return config().settings.mode == Mode::kEnforce; }
  /// For a change, after which decide() looks at the SE again.
  Storage& touch(const std::string& name, Time now);
  void refresh(Time now, WallTime wall);
  void poll(Time now);

  bool rules_allow_pause(Step& step, const std::optional<JobRecord>& record) const;
  /// The streams of a job that no transfer slot stands for.
  double uncovered(std::uint32_t job, uid_t uid, const std::string& storage, double streams) const;
  std::vector<ClientId> steps_of(std::uint32_t job) const;
  void forget_step(ClientId id, Time now);
  void apply_brake(Storage& storage, Time now);

  void add_transfer(ClientId id, const Identity& who, const Transfer& message, Time now);
  void start_transfer(ClientId id, Time now);
  void log_transfer(const Holder& holder, int held, int awaited, Time now);
  void charge_file(ClientId id, const Storage& storage, Time now);
  /// Lowers `retry_at` if a refusal ends by itself.
  bool may_read(ResourceId storage, FileKey file, Time now, Time* retry_at = nullptr) const;
  /// Whether nothing speaks against the job being that user's, and running.
  bool is_credible(const TransferLog::Key& key) const;
  Turn turn_of(ClientId id, Time now) const;
  void grant_slots(Storage& storage, Time now);

  Time open_at_;
  std::unique_ptr<Site> site_;
  std::shared_ptr<const Inputs> inputs_ = std::make_shared<const Inputs>();
  JobTable table_;
  TransferLog log_;
  std::map<std::string, Storage> storage_;
  std::set<std::string> touched_;
  /// The SEs that have a `due`.
  std::set<std::pair<Time, std::string>> timers_;
  std::unordered_map<ClientId, Step> steps_;
  std::set<std::pair<std::uint32_t, ClientId>> steps_by_job_;
  std::unordered_map<ClientId, Holder> holders_;
  Braking braking_;
  Decisions pending_;
  Time next_poll_ = Time::min();
};

/// How often steps report, and the limits on streams are worked out anew.
Seconds report_interval(const Config& config);

}  // namespace iogate::service

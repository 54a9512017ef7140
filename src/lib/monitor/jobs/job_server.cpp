#include "monitor/jobs/job_server.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <unordered_map>

#include "common/service/credential.hpp"
#include "common/util/error.hpp"
#include "common/util/log.hpp"
#include "common/util/text.hpp"
#include "monitor/jobs/event_loop.hpp"
#include "monitor/jobs/handshake.hpp"
#include "monitor/jobs/job_list.hpp"
#include "monitor/jobs/listeners.hpp"
#include "monitor/jobs/quotas.hpp"
#include "monitor/record/questions.hpp"

namespace iogate::service {
namespace {

/// While this many hellos wait for munged, new clients wait in the kernel's queue.
constexpr std::size_t kMostProving = 512;
/// Of the clients that have said nothing yet, the oldest gives way to a new one after its grace.
/// They are as many as the kernel's queue holds, so a flood delays a client by about one grace.
constexpr std::size_t kMostSilent = 4096;
constexpr Seconds kSilentGrace{1};
/// A client waits no longer for its welcome.
constexpr Seconds kHandshakeTime{10};
/// A client may be silent for this long, and a reporter for three more intervals.
constexpr Seconds kSilence{30};
/// Each running job of a user may have a transfer, so their limits are this many times the usual.
constexpr int kTransferScale = 50;
/// The loop ticks once a second. After this long without, its clients may have left to look for it.
constexpr Seconds kStall{3};
/// The most that one question may keep the record's reader from the others.
constexpr Seconds kQuestionTime{5};

/// Each step holds a descriptor, so the soft limit is raised. A quarter of them, up to what 1,000
/// web sources need, is left for the rest of the monitor.
std::size_t connection_capacity() {
  constexpr rlim_t kEnough = rlim_t{1} << 20;
  constexpr rlim_t kReserve = 4096;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{std::min(limit.rlim_max, kEnough), limit.rlim_max};
  if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  return limit.rlim_cur - std::min(limit.rlim_cur / 4, kReserve);
}

Frames frames_of(const Message& message) {
  return std::make_shared<const std::string>(encode_frame(message));
}

Frames answer_frames(const Config& config, const Json& question, const Asker& asker) {
  try {
    Frames frames = frames_of(RecordAnswer{answer_question(config, question, asker)});
    if (frames->size() > kMaxAnswerBytes)
      throw Error("the answer is over {} MiB; ask about less", kMaxAnswerBytes >> 20);
    return frames;
  } catch (const std::exception& error) {
    return frames_of(RecordAnswer{Json::object({{"error", error.what()}})});
  }
}

}  // namespace

/// All is for the loop's thread, except where a member says otherwise.
class JobServer::State {
 public:
  State(std::vector<Address> addresses, Settings given);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { loop.stop(); }

  void configure(Settings given);
  Frames list_jobs(std::optional<uid_t> owner);
  /// Lets `change` work on `steering`, and sends what follows from it.
  template <typename Change>
  void steer(Change change);

  const std::size_t capacity = connection_capacity();
  Settings settings;
  Frames node_settings;
  /// Ordinary users can never crowd out the nodes.
  Quotas quotas{capacity / 4};
  Quotas transfer_quotas{capacity / 4, kTransferScale};
  UserTurns record_questions;
  /// Clients that have not said hello, oldest first.
  std::list<Client*> silent;
  /// Those that `steering` may have messages for.
  std::unordered_map<ClientId, Client*> steered;
  /// Of those, the steps.
  std::unordered_map<ClientId, Client*> reporting;
  ClientId last_id = 0;
  /// Hellos that are with the workers. One counts even after its client has gone.
  std::size_t proving = 0;
  std::size_t proven = 0;

  /// The monitor's thread reads these too.
  std::mutex steering_mutex;
  Steering steering;
  std::atomic<bool> listening = false;
  std::atomic<std::size_t> reporter_count = 0;
  std::atomic<std::uint64_t> refusals = 0;
  std::atomic<std::uint64_t> distrusts = 0;

 private:
  void resolve_hosts();
  void listen();
  void take_listeners(Listeners& listeners, const std::string& problem);
  bool make_room();
  void note_refusal(const std::string& reason);
  void tick();

  const std::vector<Address> addresses_;
  bool trying_to_listen_ = false;
  Time awake_at_ = steady_now();
  std::optional<JobList> list_;
  Log log_;

 public:
  /// Last, because its thread uses the rest.
  EventLoop loop;
};

/// One connection: its credential is checked, and then it is served for one purpose.
class JobServer::Client final : public Session, public std::enable_shared_from_this<Client> {
 public:
  Client(State& server, Channel& channel) : server_(server), channel_(channel) {
    channel_.deadline = opened_ + kHandshakeTime;
    channel_.send(frames_of(challenge_));
    silent_place_ = server_.silent.insert(server_.silent.end(), this);
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  ~Client() override {
    leave_silent();
    if (stage_ == Stage::kReporting) --server_.reporter_count;
    if (stage_ > Stage::kProving) --server_.proven;
    if (quotas_ != nullptr) quotas_->disconnect(who_.uid);
    server_.reporting.erase(id_);
    if (server_.steered.erase(id_) == 0) return;
    try {
      // A loop that has stopped runs no more tasks, and so tells nobody of the free slots.
      server_.loop.post([server = &server_, id = id_] {
        server->steer([&](Time now) { server->steering.leave(id, now); });
      });
    } catch (const std::exception& error) {
      log_line(error.what());
    }
  }

  void receive(Message message) override {
    if (auto* hello = std::get_if<Hello>(&message); hello != nullptr && stage_ == Stage::kSilent) {
      return prove(std::move(*hello));
    }
    if (std::holds_alternative<Refusal>(message) && stage_ == Stage::kSilent) {
      ++server_.distrusts;
      throw Error("it does not trust user {}, as whom the monitor runs", geteuid());
    }
    const Time now = steady_now();
    const bool counts_for_user = quotas_ != nullptr && stage_ == Stage::kListing;
    counts_for_user ? quotas_->request(who_.uid, now) : rate_.take(now);
    if (stage_ == Stage::kReporting && std::holds_alternative<StepUsage>(message)) {
      take_report(std::get<StepUsage>(std::move(message)));
    } else if (stage_ == Stage::kTransferring && std::holds_alternative<Transfer>(message)) {
      server_.steer(
          [&](Time at) { server_.steering.transfer(id_, who_, std::get<Transfer>(message), at); });
    } else if (stage_ == Stage::kListing && std::holds_alternative<AskRoom>(message)) {
      const std::lock_guard lock(server_.steering_mutex);
      channel_.send(frames_of(server_.steering.stream_room()));
    } else if (stage_ == Stage::kListing && std::holds_alternative<ListJobs>(message)) {
      const Asker viewer = asker();
      channel_.send(server_.list_jobs(viewer.private_jobs ? viewer.uid : std::nullopt));
    } else if (stage_ == Stage::kListing && std::holds_alternative<AskRecord>(message)) {
      ask_record(std::get<AskRecord>(message).question);
    } else {
      throw Error("the message is unknown, or not for this connection's purpose");
    }
    extend_deadline(now);
  }

  void send(Frames frames) { channel_.send(std::move(frames)); }

  void send_settings() {
    channel_.send(server_.node_settings);
    extend_deadline(steady_now());
  }

  /// Closes a silent connection, if it has had its time.
  bool give_way() {
    if (steady_now() - opened_ < kSilentGrace) return false;
    leave_silent();
    channel_.refuse("too many clients are silent");
    return true;
  }

 private:
  enum class Stage { kSilent, kProving, kReporting, kListing, kTransferring };

  static Stage stage_for(std::string_view purpose) {
    if (purpose == kPurposeReport) return Stage::kReporting;
    return purpose == kPurposeTransfer ? Stage::kTransferring : Stage::kListing;
  }

  void leave_silent() {
    if (const auto place = std::exchange(silent_place_, std::nullopt)) server_.silent.erase(*place);
  }

  void extend_deadline(Time now) {
    const int intervals = stage_ == Stage::kReporting ? 3 : 0;
    channel_.deadline = now + kSilence + intervals * server_.settings.nodes.interval;
  }

  void prove(Hello hello) {
    check_hello(hello, channel_.local_endpoint());
    leave_silent();
    stage_ = Stage::kProving;
    ++server_.proving;
    server_.loop.offload([server = &server_, self = weak_from_this(), hello = std::move(hello),
                          challenge = challenge_, access = server_.settings.access] {
      std::optional<ProvenClient> client;
      std::string problem;
      try {
        // After munged has hung, most of the queue is of clients that have given up.
        if (!self.expired()) client = prove_client(access, challenge, hello);
      } catch (const std::exception& error) {
        problem = error.what();
      }
      return [server, self, client, problem, stage = stage_for(hello.purpose)] {
        --server->proving;
        if (const std::shared_ptr<Client> alive = self.lock()) {
          client ? alive->admit(*client, stage) : alive->channel_.refuse(problem);
        }
      };
    });
  }

  void admit(const ProvenClient& client, Stage stage) {
    who_ = {client.uid, client.gid};
    is_admin_ = client.is_admin;
    Quotas& quotas = stage == Stage::kTransferring ? server_.transfer_quotas : server_.quotas;
    try {
      if (!is_admin_) quotas.connect(who_.uid, steady_now());
    } catch (const Error& error) {
      return channel_.refuse(fmt::format("user {}: {}", who_.uid, error.what()));
    }
    if (!is_admin_) quotas_ = &quotas;
    stage_ = stage;
    ++server_.proven;
    channel_.send(frames_of(client.welcome));
    extend_deadline(steady_now());
    if (stage == Stage::kTransferring) {
      server_.steered[id_] = this;
      channel_.limit = kMaxTransferBytes;
    } else if (stage == Stage::kReporting) {
      ++server_.reporter_count;
      server_.steered[id_] = server_.reporting[id_] = this;
      channel_.limit = kMaxReportBytes;
      send_settings();
      const std::lock_guard lock(server_.steering_mutex);
      const Braking& braking = server_.steering.braking();
      if (!braking.storage.empty()) channel_.send(frames_of(braking));
    }
  }

  Asker asker() const {
    const bool sees_all = is_admin_ || who_.uid == geteuid();
    return {.uid = sees_all ? std::nullopt : std::optional(who_.uid),
            .private_jobs = server_.settings.access.private_jobs,
            .time_limit = kQuestionTime};
  }

  void ask_record(const Json& question) {
    const auto work = [server = &server_, self = weak_from_this(), question, viewer = asker(),
                       config = server_.settings.config] {
      const Frames frames = self.expired() ? nullptr : answer_frames(*config, question, viewer);
      return [server, self, frames] {
        server->record_questions.done();
        if (const std::shared_ptr<Client> alive = self.lock()) alive->send(frames);
      };
    };
    server_.record_questions.add(who_.uid, [server = &server_, work] {
      server->loop.offload(work, EventLoop::Lane::kDisk);
    });
  }

  void take_report(StepUsage report) {
    if (server_.settings.inbox) server_.settings.inbox->add(report, wall_now());
    if (report.last) channel_.send(frames_of(Received{}));
    server_.steer([&](Time now) { server_.steering.report(id_, std::move(report), now); });
  }

  State& server_;
  Channel& channel_;
  const Time opened_ = steady_now();
  const Challenge challenge_{make_nonce(), geteuid()};
  Stage stage_ = Stage::kSilent;
  std::optional<std::list<Client*>::iterator> silent_place_;
  const ClientId id_ = ++server_.last_id;
  Identity who_;
  bool is_admin_ = false;
  /// Null for root and SlurmUser.
  Quotas* quotas_ = nullptr;
  /// Steps and transfers are many, so their rate is limited for each connection and not in all.
  RateLimit rate_;
};

template <typename Change>
void JobServer::State::steer(Change change) {
  std::unique_lock lock(steering_mutex);
  const Time now = steady_now();
  if (now - std::exchange(awake_at_, now) > kStall) steering.await_holders(now);
  change(now);
  const Steering::Decisions decisions = steering.decide(now, wall_now());
  loop.wake_at(steering.due());
  lock.unlock();
  if (decisions.braking) {
    const Frames frames = frames_of(*decisions.braking);
    for (const auto& [id, client] : reporting) client->send(frames);
  }
  for (const auto& [id, message] : decisions.messages) {
    if (const auto found = steered.find(id); found != steered.end())
      found->second->send(frames_of(message));
  }
}

JobServer::State::State(std::vector<Address> addresses, Settings given)
    : addresses_(std::move(addresses)),
      loop({.make_room = [this] { return make_room(); },
            .open = [this](Channel& channel) { return std::make_shared<Client>(*this, channel); },
            .refused = [this](const std::string& reason) { note_refusal(reason); },
            .tick = [this] { tick(); },
            .wake = [this] { steer([](Time /*now*/) {}); }}) {
  // The monitor may ask for a summary before the loop has run.
  steering.configure(given.config, given.names, steady_now());
  steering.decide(steady_now(), wall_now());
  loop.post([this, given = std::move(given)] {
    configure(given);
    listen();
  });
}

void JobServer::State::configure(Settings given) {
  const bool changed = !node_settings || given.nodes != settings.nodes;
  settings = std::move(given);
  steer([this](Time now) { steering.configure(settings.config, settings.names, now); });
  if (!changed) return;
  node_settings = frames_of(settings.nodes);
  for (const auto& [id, reporter] : reporting) reporter->send_settings();
  list_.reset();
  resolve_hosts();
}

void JobServer::State::resolve_hosts() {
  using traffic::StorageMap;
  const auto use = [this](StorageMap map) {
    steer([&](Time /*now*/) { steering.use(std::move(map)); });
  };
  // Mounts and numeric addresses need not wait for the name service.
  use(StorageMap(settings.nodes.storage,
                 [](const std::string& /*name*/) { return std::vector<traffic::IpAddress>(); }));
  loop.offload([this, use, nodes = settings.nodes] {
    return [this, use, nodes, map = StorageMap(nodes.storage)] {
      if (nodes == settings.nodes) use(map);
    };
  });
}

Frames JobServer::State::list_jobs(std::optional<uid_t> owner) {
  if (const Time now = steady_now(); !list_ || !list_->is_fresh(now)) {
    const std::lock_guard lock(steering_mutex);
    list_.emplace(steering.jobs(now), settings.nodes.interval, now);
  }
  return list_->frames(owner);
}

void JobServer::State::listen() {
  if (listening || std::exchange(trying_to_listen_, true)) return;
  loop.offload([this, addresses = addresses_, access = settings.access] {
    const auto listeners = std::make_shared<Listeners>();
    std::string problem;
    try {
      problem = munge_problem(access);
      if (problem.empty()) *listeners = listen_on_first(addresses);
    } catch (const std::exception& error) {
      problem = error.what();
    }
    return [this, listeners, problem] { take_listeners(*listeners, problem); };
  });
}

void JobServer::State::take_listeners(Listeners& listeners, const std::string& problem) {
  trying_to_listen_ = false;
  if (!problem.empty())
    return log_.state("listen", problem, "JobService: " + problem, steady_now());
  for (Descriptor& socket : listeners.sockets) loop.accept_on(socket.release());
  listening = true;
  steer([this](Time now) { steering.await_holders(now); });
  log_line(fmt::format("JobService: listening on {}, for up to {} clients",
                       join(listeners.endpoints, " and "), capacity));
}

bool JobServer::State::make_room() {
  if (proving >= kMostProving) return false;
  const bool is_full = silent.size() + proving + proven >= capacity;
  if (!is_full && silent.size() < std::min(kMostSilent, capacity / 2)) return true;
  if (proven >= capacity) {
    log_.event("capacity",
               fmt::format("JobService: {} clients are the most that it can take; raise the "
                           "monitor's limit on open files",
                           capacity),
               steady_now());
  }
  return !silent.empty() && silent.front()->give_way();
}

void JobServer::State::note_refusal(const std::string& reason) {
  ++refusals;
  log_.event("refusal", "JobService refused a client: " + printable(reason, 300), steady_now());
}

void JobServer::State::tick() {
  const Time now = steady_now();
  steer([](Time /*now*/) {});
  listen();
  quotas.forget_idle_users(now);
  transfer_quotas.forget_idle_users(now);
  if (list_ && !list_->is_fresh(now)) list_.reset();
}

JobServer::JobServer(std::vector<Address> addresses, Settings settings)
    : state_(std::make_unique<State>(std::move(addresses), std::move(settings))) {}

JobServer::~JobServer() = default;

void JobServer::configure(Settings settings) {
  state_->loop.post(
      [state = state_.get(), settings = std::move(settings)] { state->configure(settings); });
}

void JobServer::update(std::shared_ptr<const Inputs> inputs) {
  state_->loop.post([state = state_.get(), inputs = std::move(inputs)] {
    state->steer([&](Time now) { state->steering.update(inputs, now, wall_now()); });
  });
}

void JobServer::set_mode(Mode mode) {
  state_->loop.post([state = state_.get(), mode] {
    state->steer([&](Time /*now*/) { state->steering.set_mode(mode); });
  });
}

void JobServer::expect_gate() {
  const std::lock_guard lock(state_->steering_mutex);
  state_->steering.expect_gate();
}

std::vector<Delay> JobServer::delays() const {
  const std::lock_guard lock(state_->steering_mutex);
  return state_->steering.delays(steady_now());
}

void JobServer::allow(std::vector<Allowance> allowances) {
  state_->loop.post([state = state_.get(), allowances = std::move(allowances)] {
    state->steer([&](Time now) { state->steering.allow(allowances, now); });
  });
}

std::vector<StorageStreams::Figures> JobServer::figures() const {
  const std::lock_guard lock(state_->steering_mutex);
  return state_->steering.figures();
}

JobServer::Summary JobServer::summary() const {
  const std::lock_guard lock(state_->steering_mutex);
  const Steering& steering = state_->steering;
  const Time now = steady_now();
  return {steering.jobs(now), steering.live_jobs(now, wall_now()), steering.figures()};
}

JobServer::Health JobServer::health() const {
  return {state_->listening, state_->reporter_count, state_->refusals, state_->distrusts};
}

}  // namespace iogate::service

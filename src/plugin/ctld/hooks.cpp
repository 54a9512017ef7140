#include <atomic>

#include "common/tags/spelling.hpp"
#include "gate/queue/cost_query.hpp"
#include "plugin/ctld/job_cpus.hpp"
#include "plugin/ctld/job_record.hpp"
#include "plugin/ctld/runtime.hpp"
#include "plugin/ctld/time_limits.hpp"

namespace iogate::ctld {
namespace {

/// With fewer parked jobs than this, Slurm's walk over them costs a submission nothing.
constexpr std::size_t kManyParked = 100;

// Slurm calls a submission's hooks on one thread, one after the other.
/// The request is for a single batch job, and does not ask for an immediate start.
thread_local bool submits_plain_job = false;
/// The job that created() has parked only until Slurm validates it.
thread_local const job_record_t* briefly_parked = nullptr;

/// The one exception barrier between iogate and Slurm.
template <typename Result, typename Action>
Result guarded(const char* hook, Result on_failure, Action action) noexcept {
  constexpr time_t kLogInterval = 10;
  static std::atomic<time_t> logged_at = 0;
  const auto log = [hook](const char* cause) {
    if (time(nullptr) - logged_at < kLogInterval) return;
    logged_at = time(nullptr);
    error("iogate: internal error in %s: %s", hook, cause);
  };
  try {
    return action(Runtime::instance());
  } catch (const std::exception& failure) {
    log(failure.what());
  } catch (...) {
    log("unknown");
  }
  return on_failure;
}

template <typename Action>
void guarded(const char* hook, Action action) noexcept {
  guarded(hook, false, [&](Runtime& runtime) {
    action(runtime);
    return true;
  });
}

/// Adds a line to what another job_submit plugin may have said already.
void tell(char** message, const std::string& line) {
  if (message == nullptr) return;
  if (*message != nullptr) _xstrcat(message, "\n");
  _xstrcat(message, line.c_str());
}

/// Observe mode affects no job, so it only warns.
int check_tag(const Setup& setup, const Classification& job, const char* comment, char** message) {
  if (setup.mode == Mode::kOff) return SLURM_SUCCESS;
  if (job.problem.empty()) {
    const std::string hint = spelling_hint(view(comment));
    if (!hint.empty()) tell(message, "iogate: warning: " + hint);
    return SLURM_SUCCESS;
  }
  const bool refuse = setup.site->config.refuse_bad_tags && setup.mode == Mode::kEnforce;
  tell(message, (refuse ? "iogate: " : "iogate: warning, ignored: ") + job.problem);
  return refuse ? EINVAL : SLURM_SUCCESS;
}

/// The result is never success, which would have Slurm carry on with the request.
int tell_cost(const SlurmHost* host, JobId id, uid_t asker, char** message) {
  job_record_t* job = find_job_record(id);
  if (host == nullptr || job == nullptr) return ESLURM_INVALID_JOB_ID;
  if (job->user_id != asker && !validate_slurm_user(asker)) {
    if ((slurm_conf.private_data & PRIVATE_DATA_JOBS) != 0) return ESLURM_INVALID_JOB_ID;
    // squeue shows the reason to everyone.
    CostAnswer answer{.is_withheld = true};
    host->add_reason(job, answer);
    tell(message, encode_cost(answer));
    return ESLURM_ALREADY_DONE;
  }
  const Place place = is_pending(job)
                          ? host->engine().place_of(job->het_job_id != 0 ? job->het_job_id : id)
                          : Place{};
  CostAnswer answer = cost_answer(host->cost_of(job), host->site().config, place);
  const GivenTime time = given_time_of(job);
  answer.waited = time.lost.waited;
  answer.paused = time.lost.paused;
  answer.given = time.given;
  host->add_reason(job, answer);
  tell(message, encode_cost(answer));
  return ESLURM_ALREADY_DONE;
}

/// As with tell_cost(), the result is never success.
int take_claim(Runtime& runtime, const SlurmHost* host, const WaitClaim& claim, uid_t asker,
               char** message) {
  job_record_t* job = find_job_record(claim.job);
  if (host == nullptr || job == nullptr || job->user_id != asker) return ESLURM_INVALID_JOB_ID;
  const bool can_wait =
      host->engine().enforces() && !host->site().config.job_service.addresses.empty();
  TimeKeeper& keeper = runtime.sweeper.time_keeper();
  tell(message, encode_spare_time(can_wait ? keeper.claim(job, claim.length, *host) : Seconds(0)));
  return ESLURM_ALREADY_DONE;
}

int submit(Runtime& runtime, job_desc_msg_t* request, uid_t uid, char** message) {
  submits_plain_job = request->array_inx == nullptr && request->immediate == 0;
  runtime.notice_reconfigure();
  const std::shared_ptr<const Setup> setup = runtime.loader.setup();
  const Site& site = *setup->site;
  const SlurmHost* host = runtime.sweeper.is_working() ? runtime.sweeper.host() : nullptr;
  if (const std::optional<JobId> asked = decode_cost_query(view(request->script))) {
    return tell_cost(host, *asked, uid, message);
  }
  if (const std::optional<WaitClaim> claim = decode_wait_claim(view(request->script))) {
    return take_claim(runtime, host, *claim, uid, message);
  }
  if (!site.may_weigh(request)) return SLURM_SUCCESS;
  const Classification job = site.classify(request, runtime.sweeper.costs());
  if (const int refused = check_tag(*setup, job, request->comment, message);
      refused != SLURM_SUCCESS)
    return refused;
  // Slurm has yet to fill in the defaults by which a rule may match.
  if (job.demand.can_be_held() || !site.config.rules.empty())
    runtime.sweeper.request(Urgency::kLazy);

  if (host == nullptr || &host->site() != &site) return SLURM_SUCCESS;
  const std::optional<std::string> reason = host->forecast(job, request);
  if (!reason) return SLURM_SUCCESS;
  const bool immediate = request->immediate != 0;
  tell(message,
       *reason + (immediate ? "; without --immediate the job would wait" : "; the job waits"));
  return immediate ? ESLURM_CAN_NOT_START_IMMEDIATELY : SLURM_SUCCESS;
}

int modify(Runtime& runtime, job_desc_msg_t* request, job_record_t* job, char** message) {
  runtime.notice_reconfigure();
  if (!is_pending(job)) return SLURM_SUCCESS;
  const std::shared_ptr<const Setup> setup = runtime.loader.setup();
  const Site& site = *setup->site;
  // Any update clears the parking.
  if (site.may_weigh(job) || request->comment != nullptr) runtime.sweeper.request(Urgency::kLazy);
  if (request->comment == nullptr) return SLURM_SUCCESS;
  const Classification updated = site.classify_with(job, expected_cpus(job), request->comment);
  const int result = check_tag(*setup, updated, request->comment, message);
  if (result != SLURM_SUCCESS) {
    info("iogate: update of JobId=%u refused: %s", job->job_id, updated.problem.c_str());
  }
  return result;
}

/// Until there is an engine, no job that it could hold may start.
bool waits_for_engine(Runtime& runtime, const job_record_t* job) {
  const std::shared_ptr<const Setup> setup = runtime.loader.setup();
  const Site& site = *setup->site;
  if (setup->mode != Mode::kEnforce) return false;
  return job->het_job_id != 0 ||
         (site.may_weigh(job) &&
          site.classify(job, expected_cpus(job), runtime.sweeper.costs()).demand.uses_any());
}

StartAnswer may_start(Runtime& runtime, job_record_t* job) {
  if (!runtime.sweeper.is_working()) return StartAnswer::kStart;
  if (SlurmHost* host = runtime.sweeper.host()) return host->may_start(job);
  if (!waits_for_engine(runtime, job)) return StartAnswer::kStart;
  if (job->priority != 0)
    park(job, describe(still_counting(), runtime.loader.setup()->site->config));
  return StartAnswer::kPassOver;
}

int select_nodes(Runtime& runtime, job_record_t* job, bitstr_t* nodes, bool run_now,
                 const StockTest& stock) {
  if (!runtime.sweeper.is_working()) return stock(nodes, true);
  if (SlurmHost* host = runtime.sweeper.host()) return host->select(job, nodes, run_now, stock);
  return waits_for_engine(runtime, job) ? ESLURM_NODES_BUSY : stock(nodes, true);
}

/// Slurm compares each new job that could run with the queue, until it finds an earlier one that
/// could run too. Behind many parked jobs that walk is long. A batch job is never started by its
/// submission, so nothing is lost if it is parked for that moment, which spares the walk.
void created(Runtime& runtime, job_record_t* job) {
  const bool is_plain = std::exchange(submits_plain_job, false);
  SlurmHost* host = runtime.sweeper.is_working() ? runtime.sweeper.host() : nullptr;
  if (host == nullptr || job->batch_flag == 0 || job->priority != NO_VAL) return;
  host->created(job);
  if (is_plain && host->engine().parked_jobs() >= kManyParked &&
      job->state_reason == WAIT_NO_REASON && job_independent(job)) {
    job->state_reason = FAIL_BURST_BUFFER_OP;
    briefly_parked = job;
  }
}

void validating(job_record_t* job) {
  if (std::exchange(briefly_parked, nullptr) == job && job->state_desc == nullptr)
    free_if_parked(job);
}

void began(Runtime& runtime, job_record_t* job, Role caller) {
  // With both plugins loaded, each reports the start.
  if (caller == Role::kSelect && runtime.roles().burst_buffer) return;
  if (SlurmHost* host = runtime.sweeper.host()) host->began(job, runtime.runs);
}

void ended(Runtime& runtime, job_record_t* job) {
  if (SlurmHost* host = runtime.sweeper.host()) host->ended(job);
  // A job that was cancelled while it waited has no nodes.
  if (holds_slots(job) || job->details == nullptr || job->nodes == nullptr || job->start_time == 0)
    return;
  const std::shared_ptr<const Setup> setup = runtime.loader.setup();
  if (setup->site->classifier.is_measuring())
    runtime.runs.ended(job, setup->site->classify(job, std::max(job->total_cpus, 1U)));
}

}  // namespace
}  // namespace iogate::ctld

using namespace iogate::ctld;  // NOLINT(google-build-using-namespace)

IOGATE_EXPORT const Hooks iogate_hooks;
const Hooks iogate_hooks{
    .attach = [](Role role) noexcept { guarded("init", [&](Runtime& r) { r.attach(role); }); },
    .activate = []() noexcept { guarded("reconfigure", [](Runtime& r) { r.activate(); }); },
    .reconfigured = []() noexcept { guarded("reconfigure", [](Runtime& r) { r.reconfigured(); }); },
    .is_working =
        []() noexcept {
          return guarded("check", false, [](Runtime& r) { return r.sweeper.is_working(); });
        },
    .status =
        []() noexcept {
          return guarded<char*>("status", nullptr,
                                [](Runtime& r) { return xstrdup(r.reporter.json().c_str()); });
        },
    .submit =
        [](job_desc_msg_t* request, uid_t uid, char** message) noexcept {
          return guarded<int>("submit", SLURM_SUCCESS,
                              [&](Runtime& r) { return submit(r, request, uid, message); });
        },
    .modify =
        [](job_desc_msg_t* request, job_record_t* job, uid_t /*uid*/, char** message) noexcept {
          return guarded<int>("update", SLURM_SUCCESS,
                              [&](Runtime& r) { return modify(r, request, job, message); });
        },
    .created =
        [](job_record_t* job) noexcept {
          guarded("new job", [&](Runtime& r) { created(r, job); });
        },
    .validating = [](job_record_t* job) noexcept { validating(job); },
    .may_start =
        [](job_record_t* job) noexcept {
          return guarded("admission", StartAnswer::kStart,
                         [&](Runtime& r) { return may_start(r, job); });
        },
    .select =
        [](job_record_t* job, bitstr_t* nodes, bool run_now, StockTest stock) noexcept {
          const auto result = guarded<std::optional<int>>(
              "selection", std::nullopt,
              [&](Runtime& r) { return select_nodes(r, job, nodes, run_now, stock); });
          return result ? *result : stock(nodes, true);
        },
    .began =
        [](job_record_t* job, Role caller) noexcept {
          guarded("job start", [&](Runtime& r) { began(r, job, caller); });
        },
    .ended =
        [](job_record_t* job) noexcept { guarded("job end", [&](Runtime& r) { ended(r, job); }); },
};

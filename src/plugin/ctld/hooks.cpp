#include <atomic>

#include "plugin/ctld/job_record.hpp"
#include "plugin/ctld/runtime.hpp"

namespace iogate::ctld {
namespace {

using Urgency = Runtime::Urgency;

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

int check_tag(const Site& site, const Classification& job, char** message) {
  if (job.problem.empty() || site.config.settings.mode == Mode::kOff) return SLURM_SUCCESS;
  const bool refuse = site.config.refuse_bad_tags;
  tell(message, (refuse ? "iogate: " : "iogate: warning, ignored: ") + job.problem);
  return refuse ? EINVAL : SLURM_SUCCESS;
}

int submit(Runtime& runtime, job_desc_msg_t* request, uid_t uid, char** message) {
  runtime.notice_reconfigure();
  const std::shared_ptr<const Site> site = runtime.site();
  if (Learner::is_report(request)) return runtime.learner().receive(*site, request, uid);
  if (!site->may_weigh(request->comment)) return SLURM_SUCCESS;
  const Classification job = site->classify(request);
  if (const int refused = check_tag(*site, job, message); refused != SLURM_SUCCESS) return refused;
  // Slurm has yet to fill in the defaults by which a rule may match.
  if (job.demand.can_be_held() || !site->config.rules.empty()) runtime.wake(Urgency::kLazy);

  const Keeper* keeper = runtime.keeper();
  const bool interactive = request->script == nullptr;
  if (!interactive || keeper == nullptr || &keeper->site() != site.get()) return SLURM_SUCCESS;
  const std::optional<std::string> reason = keeper->forecast(job);
  if (!reason) return SLURM_SUCCESS;
  const bool immediate = request->immediate != 0;
  tell(message,
       *reason + (immediate ? "; without --immediate the job would wait" : "; the job waits"));
  return immediate ? ESLURM_CAN_NOT_START_IMMEDIATELY : SLURM_SUCCESS;
}

int modify(Runtime& runtime, job_desc_msg_t* request, job_record_t* job, char** message) {
  runtime.notice_reconfigure();
  Learner::remember_start(job, request);
  if (!is_pending(job)) return SLURM_SUCCESS;
  const std::shared_ptr<const Site> site = runtime.site();
  // Any update clears the parking.
  if (site->may_weigh(job->comment) || request->comment != nullptr) runtime.wake(Urgency::kLazy);
  if (request->comment == nullptr) return SLURM_SUCCESS;
  const Classification updated = site->classify(job, request->comment);
  const int result = check_tag(*site, updated, message);
  if (result != SLURM_SUCCESS) {
    info("iogate: update of JobId=%u refused: %s", job->job_id, updated.problem.c_str());
  }
  return result;
}

std::optional<std::string> refusal(Runtime& runtime, job_record_t* job) {
  if (Keeper* keeper = runtime.keeper()) return keeper->refusal(job);
  if (!runtime.holds_at_start(job)) return std::nullopt;
  return describe({.cause = Cause::kStarting}, runtime.site()->config);
}

bool may_start(Runtime& runtime, job_record_t* job) {
  const std::optional<std::string> reason = refusal(runtime, job);
  if (!reason) return true;
  if (job->priority != 0) park(job, *reason);
  runtime.wake(Urgency::kRefused);
  return false;
}

/// Slurm compares each new job that could run with the whole queue. Parking one that must wait
/// anyway saves that walk, and gives the job its reason at once.
void created(Runtime& runtime, job_record_t* job) {
  Keeper* keeper = runtime.keeper();
  const bool is_new = job->batch_flag != 0 && job->priority == NO_VAL;
  if (keeper == nullptr || !is_new || !keeper->site().may_weigh(job->comment)) return;
  const std::optional<std::string> reason = keeper->refusal(job);
  if (!reason) return;
  runtime.wake(Urgency::kLazy);
  if (job->state_reason == WAIT_NO_REASON && job_independent(job)) park(job, *reason);
}

int select_nodes(Runtime& runtime, job_record_t* job, bitstr_t* nodes, bool run_now,
                 const StockTest& stock) {
  if (refusal(runtime, job)) {
    // This ends the pass for the partition. The sweep parks the job and asks for another.
    runtime.wake(Urgency::kSoon);
    return ESLURM_NODES_BUSY;
  }
  Keeper* keeper = runtime.keeper();
  if (keeper == nullptr) return stock(nodes, true);
  const int result = keeper->place(job, nodes, run_now, stock);
  if (result != SLURM_SUCCESS && keeper->is_crowded()) runtime.wake(Urgency::kSoon);
  return result;
}

}  // namespace
}  // namespace iogate::ctld

using namespace iogate::ctld;  // NOLINT(google-build-using-namespace)

IOGATE_EXPORT const Hooks iogate_hooks;
const Hooks iogate_hooks{
    .attach = [](Role role) noexcept { guarded("init", [&](Runtime& r) { r.attach(role); }); },
    .activate = []() noexcept { guarded("reconfigure", [](Runtime& r) { r.activate(); }); },
    .reconfigured = []() noexcept { guarded("reconfigure", [](Runtime& r) { r.reconfigured(); }); },
    .deactivate = []() noexcept { guarded("fini", [](Runtime& r) { r.deactivate(); }); },
    .status =
        []() noexcept {
          return guarded<char*>("status", nullptr,
                                [](Runtime& r) { return xstrdup(r.status_json().c_str()); });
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
    .may_start =
        [](job_record_t* job) noexcept {
          return guarded("admission", true, [&](Runtime& r) { return may_start(r, job); });
        },
    .select =
        [](job_record_t* job, bitstr_t* nodes, bool run_now, StockTest stock) noexcept {
          const auto result = guarded<std::optional<int>>(
              "selection", std::nullopt,
              [&](Runtime& r) { return select_nodes(r, job, nodes, run_now, stock); });
          return result ? *result : stock(nodes, true);
        },
    .began =
        [](job_record_t* job) noexcept {
          guarded("job start", [&](Runtime& r) {
            Keeper* keeper = r.keeper();
            if (keeper != nullptr && keeper->began(job)) r.wake(Urgency::kSoon);
          });
        },
    .ended =
        [](job_record_t* job) noexcept {
          guarded("job end", [&](Runtime& r) {
            Keeper* keeper = r.keeper();
            if (keeper != nullptr && keeper->ended(job)) r.wake(Urgency::kSoon);
          });
        },
};

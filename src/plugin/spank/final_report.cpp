// The report rides on the question when the job will start. Unlike an update, that question cannot
// change the job, takes only read locks, and is still heard after the job has ended.

#include "plugin/spank/final_report.hpp"

#include <unistd.h>

#include <cerrno>
#include <memory>
#include <optional>

#include "common/util/error.hpp"
#include "plugin/spank/job_info.hpp"

namespace iogate::node {
namespace {

/// Slurm's error number, which is never success: job_submit/iogate ends the request.
int ask(job_desc_msg_t request) {
  // Slurm has no public call that frees an answer, and the process is about to end.
  will_run_response_msg_t* answer = nullptr;
  return slurm_job_will_run2(&request, &answer) == SLURM_SUCCESS ? ESLURM_DISABLED : errno;
}

/// Whether the cause may be a plugin that comes before ours, and can say anything.
bool is_refusal(int cause) {
  const bool unreachable =
      (cause >= SLURM_UNEXPECTED_MSG_ERROR && cause < ESLURM_INVALID_PARTITION_NAME) ||
      cause == SLURM_PROTOCOL_SOCKET_IMPL_TIMEOUT || cause == SLURM_PROTOCOL_SOCKET_ZERO_BYTES_SENT;
  return !unreachable && cause != ESLURM_ALREADY_DONE && cause != ESLURM_DISABLED;
}

/// The site's plugins have let the job in, so they should let in a request that looks like it.
void imitate(const job_info_t& job, job_desc_msg_t& request) {
  request.partition = job.partition;
  request.account = job.account;
  request.qos = job.qos;
  request.wckey = job.wckey;
  request.comment = job.comment;
  request.features = job.features;
  request.licenses = job.licenses;
  request.reservation = job.resv_name;
  request.work_dir = job.work_dir;
  request.tres_per_job = job.tres_per_job;
  request.tres_per_node = job.tres_per_node;
  request.tres_per_task = job.tres_per_task;
  if (job.time_limit != NO_VAL && job.time_limit != INFINITE) request.time_limit = job.time_limit;
  request.min_nodes = job.num_nodes;
  request.min_cpus = job.num_cpus;
  request.num_tasks = job.num_tasks;
  request.cpus_per_task = job.cpus_per_task;
  request.pn_min_memory = job.pn_min_memory;
}

/// Empty if the controller does not tell.
std::optional<int> ask_like_the_job(std::uint32_t id, job_desc_msg_t request) {
  const std::shared_ptr<const job_info_t> job = ask_about_job(id);
  if (!job) return std::nullopt;
  imitate(*job, request);
  return ask(request);
}

}  // namespace

void send_final_report(std::uint32_t job, const StepReport& report) {
  std::string name = "iogate-usage";
  std::string text = encode_report(report);
  job_desc_msg_t request;
  slurm_init_job_desc_msg(&request);
  job_id_of(request) = job;
  request.name = name.data();
  request.script = text.data();
  request.user_id = geteuid();
  request.group_id = getegid();
  // This is what most sites' plugins insist on.
  request.time_limit = 1;
  int cause = ask(request);
  if (is_refusal(cause)) cause = ask_like_the_job(job, request).value_or(cause);
  if (cause == ESLURM_ALREADY_DONE) return;
  if (cause == ESLURM_DISABLED) throw Error("slurmctld has not loaded job_submit/iogate");
  if (!is_refusal(cause)) throw Error("{}", slurm_strerror(cause));
  throw Error("{}; a plugin before iogate in JobSubmitPlugins must let the job name {} pass",
              slurm_strerror(cause), name);
}

}  // namespace iogate::node

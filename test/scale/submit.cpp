// Submits many separate jobs from one process, since sbatch spends most of its time starting up.
// usage: scale-submit COUNT tagged|licensed|plain|churn

#include <fmt/core.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "util/error.hpp"
#include "util/text.hpp"

namespace {

constexpr int kStorageElements = 50;

void check(int result) {
  if (result != SLURM_SUCCESS) throw iogate::Error("{}", slurm_strerror(errno));
}

/// A job that reads a file of its own from `storage`.
struct Request {
  Request(const std::string& kind, const std::string& storage, int number)
      : licence(storage + ":1"),
        comment(
            fmt::format(R"(IOWeight=1; StorageElement="{}"; InputData="lfn:/vo/run{}/file{}.root")",
                        storage, getpid(), number)) {
    slurm_init_job_desc_msg(&job);
    job.work_dir = root.data();
    job.user_id = getuid();
    job.group_id = getgid();
    job.time_limit = 10;
    if (kind != "plain") job.comment = comment.data();
    if (kind == "licensed") job.licenses = licence.data();
  }

  std::uint32_t submit() {
    std::string script = "#!/bin/sh\n";
    std::string path = "PATH=/bin";
    std::array<char*, 2> environment{path.data(), nullptr};
    job.script = script.data();
    job.environment = environment.data();
    job.env_size = 1;
    submit_response_msg_t* reply = nullptr;
    check(slurm_submit_batch_job(&job, &reply));
    const std::uint32_t id = reply->job_id;
    slurm_free_submit_response_response_msg(reply);
    return id;
  }

  /// As salloc would, but without waiting.
  std::uint32_t allocate() {
    resource_allocation_response_msg_t* reply = nullptr;
    check(slurm_allocate_resources(&job, &reply));
    const std::uint32_t id = reply->job_id;
    slurm_free_resource_allocation_response_msg(reply);
    return id;
  }

  std::string licence;
  std::string comment;
  std::string root = "/";
  job_desc_msg_t job{};
};

std::string storage_of(int number) { return fmt::format("se{}", number % kStorageElements); }

void complete_once_started(std::uint32_t id) {
  resource_allocation_response_msg_t* reply = nullptr;
  while (slurm_allocation_lookup(id, &reply) != SLURM_SUCCESS) {
    if (errno != ESLURM_JOB_PENDING) check(SLURM_ERROR);
    usleep(20'000);
  }
  slurm_free_resource_allocation_response_msg(reply);
  check(slurm_complete_job(id, 0));
}

/// Four jobs in five start on the SE "open" and end. The fifth is held, and then cancelled.
void churn(int count) {
  constexpr int kBatch = 500;
  for (int first = 0; first < count; first += kBatch) {
    std::vector<std::uint32_t> held;
    std::vector<std::uint32_t> open;
    for (int i = first; i < std::min(first + kBatch, count); ++i) {
      if (i % 5 == 0) {
        held.push_back(Request("tagged", storage_of(i / 5), i).submit());
      } else {
        open.push_back(Request("tagged", "open", i).allocate());
      }
    }
    for (const std::uint32_t id : open) complete_once_started(id);
    for (const std::uint32_t id : held) check(slurm_kill_job(id, SIGKILL, 0));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const auto count = static_cast<int>(iogate::parse_number(argv[1]).value_or(0));
  const std::string kind = argv[2];
  slurm_init(nullptr);
  if (kind == "churn") {
    churn(count);
  } else {
    for (int i = 0; i < count; ++i) Request(kind, storage_of(i), i).submit();
  }
  return 0;
} catch (const std::exception& failure) {
  fmt::print(stderr, "scale-submit: {}\n", failure.what());
  return 1;
}

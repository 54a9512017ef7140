// Submits many separate jobs from one process, since sbatch spends most of its time starting up.
// usage: scale-submit COUNT tagged|licensed|plain|files|churn
//        scale-submit JOB probe

#include <fmt/format.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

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
  std::string script = "#!/bin/sh\n";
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

/// Jobs of ten files each, on one of 500 SEs, named for one of 1,000 rules, and of one of about
/// 5,000 users. Each that runs adds a line to the file "started".
void submit_with_files(int count) {
  constexpr int kFiles = 10;
  constexpr int kPrefixes = 500;
  constexpr int kRules = 1000;
  // A prime, so that each SE has many.
  constexpr int kUsers = 5003;
  constexpr int kFirstUid = 70000;
  const std::string folder = std::filesystem::current_path();
  std::string no_output = "/dev/null";
  for (int i = 0; i < count; ++i) {
    std::vector<std::string> files;
    files.reserve(kFiles);
    for (int file = 0; file < kFiles; ++file) {
      files.push_back(
          fmt::format(R"("lfn:/se{}/run{}/job{}/file{}.root")", i % kPrefixes, getpid(), i, file));
    }
    std::string comment = fmt::format("IOWeight=1; InputData={{{}}}", fmt::join(files, ","));
    std::string name = fmt::format("kind{}_{}", i % kRules, i);
    Request request("plain", "", i);
    request.job.comment = comment.data();
    request.job.name = name.data();
    request.job.user_id = kFirstUid + i % kUsers;
    request.job.std_out = no_output.data();
    request.script += fmt::format("echo >>{}/started\n", folder);
    request.submit();
  }
}

/// Asks for one job again and again, which needs the job lock and little else, and prints the
/// milliseconds of each answer. A call that times out counts with the time that it took.
[[noreturn]] void probe(std::uint32_t id) {
  for (;;) {
    const auto began = std::chrono::steady_clock::now();
    job_info_msg_t* reply = nullptr;
    if (slurm_load_job(&reply, id, SHOW_ALL) == SLURM_SUCCESS) slurm_free_job_info_msg(reply);
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;
    fmt::print("{:.0f}\n", took.count());
    (void)std::fflush(stdout);
    usleep(10'000);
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
  } else if (kind == "files") {
    submit_with_files(count);
  } else if (kind == "probe") {
    probe(count);
  } else {
    for (int i = 0; i < count; ++i) Request(kind, storage_of(i), i).submit();
  }
  return 0;
} catch (const std::exception& failure) {
  fmt::print(stderr, "scale-submit: {}\n", failure.what());
  return 1;
}

// Submits many separate jobs from one process, since sbatch spends most of its time starting up.
// usage: scale-submit COUNT tagged|licensed|plain

#include <fmt/core.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <unistd.h>

#include <array>
#include <string>

#include "util/text.hpp"

int main(int argc, char** argv) {
  constexpr int kStorageElements = 50;
  if (argc != 3) return 2;
  const auto count = static_cast<int>(iogate::parse_number(argv[1]).value_or(0));
  const std::string kind = argv[2];
  std::string script = "#!/bin/sh\n";
  std::string path = "PATH=/bin";
  std::string root = "/";
  std::string nowhere = "/dev/null";
  std::array<char*, 2> environment{path.data(), nullptr};
  slurm_init(nullptr);
  for (int i = 0; i < count; ++i) {
    std::string licence = fmt::format("se{}:1", i % kStorageElements);
    std::string comment =
        fmt::format(R"(IOWeight=1; StorageElement="se{}"; InputData="lfn:/vo/run{}/file{}.root")",
                    i % kStorageElements, getpid(), i);
    job_desc_msg_t job;
    slurm_init_job_desc_msg(&job);
    job.script = script.data();
    job.environment = environment.data();
    job.env_size = 1;
    job.work_dir = root.data();
    job.std_out = nowhere.data();
    job.user_id = getuid();
    job.group_id = getgid();
    job.time_limit = 10;
    if (kind != "plain") job.comment = comment.data();
    if (kind == "licensed") job.licenses = licence.data();
    submit_response_msg_t* reply = nullptr;
    if (slurm_submit_batch_job(&job, &reply) != SLURM_SUCCESS) {
      slurm_perror("scale-submit");
      return 1;
    }
    slurm_free_submit_response_response_msg(reply);
  }
  return 0;
}

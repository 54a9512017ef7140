#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/util/file.hpp"
#include "monitor/jobs/job_server.hpp"

namespace iogate {

/// The monitor's side of delays.json and allowances.json. Any call may hang with StateDir.
class DelayFiles {
 public:
  /// Writes the service's list if it has changed, and gives it the gate's answer if that has. It
  /// skips calls so as to stay cheap. Throws Error if either file fails.
  void exchange(service::JobServer& server, const std::string& state_dir,
                std::optional<uid_t> slurm_user);

 private:
  void read(service::JobServer& server, const std::string& state_dir);

  std::string state_dir_;
  std::optional<std::vector<Delay>> written_;
  std::optional<FileStamp> read_;
  bool has_seen_gate_ = false;
  Time next_ = Time::min();
};

}  // namespace iogate

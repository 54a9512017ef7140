#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "common/util/error.hpp"
#include "common/util/time.hpp"

namespace iogate {

struct ProcessOptions {
  std::string input;
  Seconds deadline{60};
  std::size_t output_limit = std::size_t{256} << 20;
  /// Another thread sets it to bring the deadline forward to now.
  const std::atomic<bool>* cancelled = nullptr;
};

struct ProcessResult {
  /// The exit status, or 128 plus the signal that ended the process.
  int status = 0;
  std::string out;
  std::string err;
};

/// A process was still running at its deadline.
class Timeout : public Error {
 public:
  using Error::Error;
};

/// Runs a program from PATH, without a shell. Throws Error if it cannot start; past the deadline
/// or the output limit, kills its process group and throws.
ProcessResult run_process(const std::vector<std::string>& argv, const ProcessOptions& options = {});

/// As run_process, for a function in a copy of this process, which must have no other thread at
/// work. Its result is the output; if it throws, the status is 1 and the message is in `err`.
/// Unlike a thread, a copy that is stuck in the kernel does not keep this process from ending.
ProcessResult run_forked(const std::string& name, const std::function<std::string()>& action,
                         const ProcessOptions& options = {});

/// The exit status of a program that failed, with the first line of its complaint.
std::string describe_failure(const std::vector<std::string>& argv, const ProcessResult& result);

}  // namespace iogate

#include "tools/slurm/client.hpp"

#include <unistd.h>

#include <cstdlib>
#include <random>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"

namespace iogate {

void require_slurm_conf() {
  // Without the variable, Slurm may have its configuration from the controller.
  const char* path = secure_getenv("SLURM_CONF");
  if (path == nullptr || access(path, R_OK) == 0) return;
  const std::string cause = errno_text();
  throw Error("cannot read '{}', which SLURM_CONF names: {}", printable(path, 400), cause);
}

std::string run_slurm(const std::vector<std::string>& argv, Seconds limit) {
  require_slurm_conf();
  // A user's SQUEUE_* defaults would hide jobs or change the output.
  std::vector<std::string> command{"env"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name = split(*entry, '=').front();
    if (name.starts_with("SQUEUE_")) command.push_back(fmt::format("--unset={}", name));
  }
  command.insert(command.end(), {"SLURM_BITSTR_LEN=0", "SLURM_TIME_FORMAT=%s"});
  command.insert(command.end(), argv.begin(), argv.end());
  const ProcessResult result = run_process(command, {.input = "", .deadline = limit});
  if (result.status == 0) return result.out;
  throw Error("{} failed: {}", argv.front(), printable(trim(result.err + result.out), 400));
}

std::string ask_gate(const std::string& script, const std::string& partition,
                     const std::string& account, Seconds limit) {
  std::vector<std::string> command{"sbatch", "--test-only", "--job-name=iogate-cost", "--time=1"};
  if (!partition.empty()) command.push_back("--partition=" + partition);
  if (!account.empty()) command.push_back("--account=" + account);
  std::string messages;
  failure_of([&] { messages = run_process(command, {.input = script, .deadline = limit}).err; });
  return messages;
}

std::vector<std::vector<std::string>> query_jobs(const std::vector<std::string>& fields,
                                                 const std::vector<std::string>& options,
                                                 Seconds limit) {
  // Names and comments may hold any character, so the separator is one that no user can foresee.
  std::random_device random;
  const std::string separator = fmt::format("|{:x}{:x}|", random(), random());
  const std::string suffix = ":0" + separator;
  std::vector<std::string> command{"squeue", "--noheader", "--all",
                                   "--Format=" + join(fields, suffix + ",") + suffix};
  command.insert(command.end(), options.begin(), options.end());
  const std::string output = run_slurm(command, limit);

  std::vector<std::vector<std::string>> rows;
  std::string_view rest = output;
  for (std::size_t end = 0; (end = rest.find(separator)) != std::string_view::npos;) {
    if (rows.empty() || rows.back().size() == fields.size()) rows.emplace_back();
    const std::string_view text = trim(rest.substr(0, end));
    rows.back().emplace_back(text == "(null)" ? "" : text);
    rest.remove_prefix(end + separator.size());
  }
  if (!rows.empty() && rows.back().size() != fields.size())
    throw Error("squeue's output is cut short");
  return rows;
}

}  // namespace iogate

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/submit/site_view.hpp"

namespace iogate {

/// One job of a JDL file, in Slurm's terms. Every string is plain text, not yet quoted.
struct BatchJob {
  /// sbatch's long options, without the dashes. A flag has an empty value.
  std::vector<std::pair<std::string, std::string>> options;
  std::string comment;
  std::vector<std::string> command;
  /// NAME=VALUE.
  std::vector<std::string> environment;
  std::optional<std::string> standard_input, standard_output, standard_error;
  /// Absolute paths to copy into the job's own folder.
  std::vector<std::string> inputs;
  /// Names or patterns to move out of that folder.
  std::vector<std::string> outputs;
  /// Added to the names of results that the jobs of a set would otherwise share.
  std::string output_suffix;
  bool executable_is_input = false;
  /// Whether "%j" in the command, environment and outputs stands for the job's id.
  bool uses_job_id = false;
};

struct SubmitContext {
  /// Where relative names are looked for, in order. Absolute paths.
  std::vector<std::string> folders;
  /// A comment to keep after the tag.
  std::string comment{};
};

struct Submission {
  std::vector<BatchJob> jobs;
  /// What the file asks for and the jobs will not do.
  std::vector<std::string> unhonoured;
  /// Sandbox files that do not exist.
  std::vector<std::string> missing;
  /// What the comments have no room for.
  std::vector<std::string> warnings;
};

/// Reads a gLite or DIRAC JDL file. Throws Error if it does not describe jobs that can run.
Submission read_submission(std::string_view text, const SiteView& site,
                           const SubmitContext& context);

std::string batch_script(const BatchJob& job);

}  // namespace iogate

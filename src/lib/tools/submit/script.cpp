#include <fmt/format.h>

#include "common/util/text.hpp"
#include "tools/submit/job.hpp"
#include "tools/submit/words.hpp"

namespace iogate {
namespace {

constexpr std::string_view kJobId = "%j";

std::string directive(std::string_view name, std::string_view value) {
  if (value.empty()) return fmt::format("#SBATCH --{}\n", name);
  return fmt::format("#SBATCH --{}={}\n", name, directive_quote(value));
}

/// Slurm expands % in the names of output files. Only %j means the same in JDL.
std::string output_pattern(std::string_view name, std::string_view suffix) {
  std::string pattern;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '%' && !name.substr(i).starts_with(kJobId)) pattern += '%';
    pattern += name[i];
  }
  return name.starts_with("/dev/") ? pattern : pattern.append(suffix);
}

std::string header(const BatchJob& job) {
  std::string text = "#!/bin/bash\n";
  for (const auto& [name, value] : job.options) text += directive(name, value);
  if (job.standard_output)
    text += directive("output", output_pattern(*job.standard_output, job.output_suffix));
  if (job.standard_error) {
    text += directive("error", output_pattern(*job.standard_error, job.output_suffix));
  } else if (job.standard_output) {
    text += directive("error", "slurm-%j.err");
  }
  if (!job.comment.empty()) text += directive("comment", job.comment);
  return text;
}

std::string word(std::string_view text, bool uses_job_id) {
  std::string result;
  for (std::size_t at = 0; uses_job_id && (at = text.find(kJobId)) != std::string_view::npos;) {
    result += shell_quote(text.substr(0, at)) + "\"$SLURM_JOB_ID\"";
    text.remove_prefix(at + kJobId.size());
  }
  return result + shell_quote(text);
}

/// Each with a blank before it.
std::string words(const std::vector<std::string>& texts, bool uses_job_id) {
  std::string result;
  for (const std::string& text : texts) result += " " + word(text, uses_job_id);
  return result;
}

/// env keeps the shell from interpreting the program's name or the variables.
std::string command_line(const BatchJob& job) {
  // env would take a program whose path holds "=" for one more variable.
  const bool looks_assigned = job.command.front().find('=') != std::string::npos;
  return fmt::format("env --{}{}{}{}\n", words(job.environment, job.uses_job_id),
                     looks_assigned ? " nice -n 0 --" : "", words(job.command, job.uses_job_id),
                     job.standard_input ? " <" + shell_quote(*job.standard_input) : "");
}

std::string enter_sandbox(const BatchJob& job) {
  std::string text = R"(results=$PWD
sandbox=$(mktemp -d "$results/job-$SLURM_JOB_ID.XXXXXX") && cd "$sandbox" || exit
)";
  if (!job.inputs.empty()) text += fmt::format("cp -RL --{} . || exit\n", words(job.inputs, false));
  if (job.executable_is_input)
    text += fmt::format("chmod u+x {}\n", shell_quote(job.command.front()));
  return text;
}

/// Whatever else the job wrote keeps its folder alive, so that no result is ever deleted.
std::string leave_sandbox(const BatchJob& job) {
  std::string text = "status=$?\n";
  if (!job.outputs.empty()) {
    text += fmt::format(R"(IFS=
for pattern in{}; do
  for file in $pattern; do mv -T --backup=numbered -- "$file" "$results/${{file##*/}}{}"; done
done
)",
                        words(job.outputs, job.uses_job_id), job.output_suffix);
  }
  if (!job.inputs.empty()) {
    text += fmt::format(R"(for file in{}; do
  diff -rq -- "$file" "./${{file##*/}}" >/dev/null 2>&1 && rm -rf -- "${{sandbox:?}}/${{file##*/}}"
done
)",
                        words(job.inputs, false));
  }
  return text + "rmdir --ignore-fail-on-non-empty \"$sandbox\"\nexit \"$status\"\n";
}

}  // namespace

std::string batch_script(const BatchJob& job) {
  if (job.inputs.empty() && job.outputs.empty()) return header(job) + "exec " + command_line(job);
  return header(job) + enter_sandbox(job) + command_line(job) + leave_sandbox(job);
}

}  // namespace iogate

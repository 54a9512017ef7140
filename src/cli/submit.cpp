#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "cli/command.hpp"
#include "common/tags/characters.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/json.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/client.hpp"
#include "tools/submit/job.hpp"
#include "tools/submit/words.hpp"

namespace iogate {
namespace {

struct Options {
  std::string file;
  std::vector<std::string> sbatch;
  bool dry_run = false;
  bool strict = false;
  bool json = false;
};

std::string absolute(const std::string& folder) {
  const std::unique_ptr<char, void (*)(void*)> path(realpath(folder.c_str(), nullptr), std::free);
  if (!path) throw Error("cannot use the folder {}: {}", folder, errno_text());
  return path.get();
}

Submission prepare(Options& options) {
  const std::string text = read_file(options.file, jdl::kMaxBytes);
  const SiteView site = local_site();
  const std::string beside = options.file.substr(0, options.file.rfind('/') + 1) + ".";
  const SubmitContext context{{absolute("."), absolute(beside)},
                              take_comment(options.sbatch).value_or("")};
  try {
    Submission submission = read_submission(text, site, context);
    if (site.problem) submission.warnings.push_back(*site.problem);
    if (options.strict && !submission.unhonoured.empty()) {
      throw Error("cannot honour {}", join(submission.unhonoured, ", "));
    }
    if (!submission.missing.empty())
      throw Error("InputSandbox names files that do not exist: {}", join(submission.missing, ", "));
    return submission;
  } catch (const Error& error) {
    throw Error("{}: {}", options.file, error.what());
  }
}

/// From "Submitted batch job 12" or, under --parsable, "12;cluster".
std::optional<long long> job_id_in(std::string_view output) {
  constexpr std::string_view kLead = "Submitted batch job ";
  const std::size_t at = output.rfind(kLead);
  if (at != std::string_view::npos) output.remove_prefix(at + kLead.size());
  const std::optional<double> id = parse_number(leading(output, is_digit));
  return id ? std::optional(static_cast<long long>(*id)) : std::nullopt;
}

/// Submits the jobs in order, up to the first that Slurm refuses. Returns how many went in.
std::size_t run_sbatch(const Submission& submission, const Options& options, Json& report) {
  require_slurm_conf();
  std::vector<std::string> argv{"sbatch"};
  argv.insert(argv.end(), options.sbatch.begin(), options.sbatch.end());
  std::size_t done = 0;
  for (const BatchJob& job : submission.jobs) {
    // sbatch has timeouts of its own, and under --wait it lasts as long as the job.
    const ProcessResult result = run_process(argv, {batch_script(job), std::chrono::years(1)});
    fmt::print(stderr, "{}", result.err);
    if (!options.json) fmt::print("{}", result.out);
    const std::optional<long long> id = job_id_in(result.out);
    if (id) report.push(Json::object({{"job_id", id}, {"comment", job.comment}}));
    if (result.status != 0) break;
    ++done;
  }
  return done;
}

int submit(Options& options) {
  const Submission submission = prepare(options);
  if (!submission.unhonoured.empty()) {
    fmt::print(stderr, "iogate: not honoured: {}\n", join(submission.unhonoured, ", "));
  }
  for (const std::string& warning : submission.warnings)
    fmt::print(stderr, "iogate: {}\n", warning);

  Json jobs = Json::array();
  const std::size_t total = submission.jobs.size();
  const std::size_t done = options.dry_run ? total : run_sbatch(submission, options, jobs);
  for (std::size_t i = 0; options.dry_run && i < total; ++i) {
    const BatchJob& job = submission.jobs[i];
    if (options.json) {
      jobs.push(Json::object({{"script", batch_script(job)}, {"comment", job.comment}}));
    } else {
      fmt::print("{}{}", i == 0 ? "" : "\n", batch_script(job));
    }
  }
  if (options.json) {
    fmt::print("{}\n", Json::object({{"jobs", jobs},
                                     {"not_honoured", submission.unhonoured},
                                     {"warnings", submission.warnings}})
                           .dump());
  }
  if (done < total && total > 1) throw Error("sbatch failed at job {} of {}", done + 1, total);
  return done == total ? 0 : 1;
}

void define(Command command) {
  auto options = std::make_shared<Options>();
  command.required("JDL", options->file, "A gLite or DIRAC job description");
  command.option("SBATCH_OPTION", options->sbatch, "After --, options for sbatch");
  command.flag("--dry-run", options->dry_run, "Print the batch script and submit nothing");
  command.flag("--strict", options->strict, "Submit nothing unless every attribute is honoured");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] { return submit(*options); });
}

const Subcommand kSubmit("submit", "Submit a JDL file to Slurm, with its tags", define);

}  // namespace
}  // namespace iogate

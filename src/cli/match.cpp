#include "tools/submit/match.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "cli/command.hpp"
#include "common/service/job_query.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/client.hpp"
#include "tools/slurm/gate_status.hpp"
#include "tools/submit/description.hpp"

namespace iogate {
namespace {

struct Options {
  std::string file;
  MatchRules rules;
  bool now = false;
  bool json = false;
};

JobKind own_kind() {
  const std::optional<double> weight = parse_number(variable("IOGATE_WEIGHT"));
  const std::string_view kind = variable("IOGATE_CLASS");
  if (!weight || (kind != "io" && kind != "cpu")) {
    throw UsageError{
        "match runs inside a pilot job, where IOGATE_WEIGHT is a number and IOGATE_CLASS is io or "
        "cpu"};
  }
  JobKind pilot{*weight, kind == "io", {}};
  if (!variable("IOGATE_SE").empty()) pilot.storage.emplace_back(variable("IOGATE_SE"));
  return pilot;
}

/// What the gate knew about the pilot, and its environment does not tell.
struct PilotRecord {
  std::string work_dir;
  std::string comment;
};

PilotRecord pilot_record(const Config& config) {
  const auto reads_comment = [](const Rule& rule) { return !rule.comments.empty(); };
  const std::string_view id = variable("SLURM_JOB_ID");
  // Pilots match many payloads, so slurmctld is asked only if the answer can matter.
  if (!id.empty() &&
      (Classifier(config).reads_work_dir() || std::ranges::any_of(config.rules, reads_comment))) {
    try {
      // The id of an array's last task is also that of the whole array.
      for (const auto& row :
           query_jobs({"JobID", "WorkDir", "Comment"}, {fmt::format("--jobs={}", id)})) {
        if (row[0] == id) return {row[1], row[2]};
      }
    } catch (const Error& error) {
      fmt::print(stderr, "iogate: the pilot's comment and working directory are unknown: {}\n",
                 error.what());
    }
  }
  std::error_code ignored;
  return {std::filesystem::current_path(ignored), ""};
}

/// The site's rules see the payload under the pilot's identity, but under its own name.
JobKind payload_kind(const std::string& path, const SiteView& site) {
  const std::string text = read_file(path, jdl::kMaxBytes);
  try {
    Description payload(jdl::scan(text).attributes);
    if (payload.attributes().empty()) throw Error("it holds no JDL attribute");
    const std::optional<std::string> name = payload.text("JobName");
    const group* own_group = getgrgid(getgid());
    const PilotRecord pilot = pilot_record(site.config);
    const JobFacts facts{.account = variable("SLURM_JOB_ACCOUNT"),
                         .group = own_group == nullptr ? "" : own_group->gr_name,
                         .partition = variable("SLURM_JOB_PARTITION"),
                         .qos = variable("SLURM_JOB_QOS"),
                         .user = variable("SLURM_JOB_USER"),
                         .name = name ? std::string_view(*name) : variable("SLURM_JOB_NAME"),
                         .uid = getuid(),
                         .cpus = static_cast<std::uint32_t>(std::clamp(
                             parse_number(variable("SLURM_CPUS_ON_NODE")).value_or(1), 1.0, 1e6)),
                         .work_dir = pilot.work_dir,
                         .comment = pilot.comment};
    return weigh_payload(tag_of(payload.attributes(), site.attributes), site, facts);
  } catch (const Error& error) {
    throw Error("{}: {}", path, error.what());
  }
}

Json kind_json(const JobKind& kind) {
  // The gate keeps weights in single precision.
  return Json::object({{"io_weight", parse_number(fmt::format("{:.6g}", kind.weight))},
                       {"class", kind.io_bound ? "io" : "cpu"},
                       {"storage", kind.storage}});
}

/// From the job service or else, less exactly, from the gate.
service::StreamRoom room_now(const SiteView& site) {
  service::StreamRoom room;
  const std::string problem = failure_of(
      [&] { room = service::query_room(service::locate_service(std::nullopt, site.config)); });
  if (problem.empty()) return room;
  try {
    const Status status = fetch_status();
    for (const ResourceStatus& resource : status.resources) {
      const bool is_full = status.mode == Mode::kEnforce &&
                           (resource.is_closed || resource.state == LoadState::kOverloaded);
      room.storage.push_back({resource.name, std::string(is_full ? resource.shown_state() : "")});
    }
  } catch (const Error& error) {
    fmt::print(stderr, "iogate: the storage's load is unknown: {}; {}\n", problem, error.what());
  }
  return room;
}

/// With no payload: whether IO-bound work on the pilot's SE would fit.
int match_any(const Options& options) {
  const JobKind pilot = own_kind();
  const Match result = match_room(pilot, room_now(local_site()));
  if (options.json) {
    fmt::print("{}\n",
               Json::object(
                   {{"fits", result.fits}, {"reason", result.reason}, {"pilot", kind_json(pilot)}})
                   .dump());
  } else {
    fmt::print("IO-bound work {}: {}\n", result.fits ? "fits" : "does not fit", result.reason);
  }
  return result.fits ? 0 : 1;
}

int match(const Options& options) {
  if (options.file.empty() && !options.now) throw UsageError{"give the payload's JDL, or --now"};
  if (options.file.empty()) return match_any(options);
  const JobKind pilot = own_kind();
  const SiteView site = local_site();
  if (site.problem) fmt::print(stderr, "iogate: {}\n", *site.problem);
  const JobKind payload = payload_kind(options.file, site);
  if (!site.is_known)
    fmt::print(stderr, "iogate: this host has no site rules, so only the tag counts\n");
  Match result = match_payload(pilot, payload, options.rules);
  if (options.now && result.fits && payload.io_bound) {
    // It would read from the SE that the pilot is counted on.
    const Match room = match_room(pilot, room_now(site));
    if (!room.fits) result = room;
  }
  if (options.json) {
    fmt::print("{}\n", Json::object({{"fits", result.fits},
                                     {"reason", result.reason},
                                     {"pilot", kind_json(pilot)},
                                     {"payload", kind_json(payload)},
                                     {"site_rules", site.is_known}})
                           .dump());
  } else {
    fmt::print("{}: {}\n", result.fits ? "fits" : "does not fit", result.reason);
  }
  return result.fits ? 0 : 1;
}

void define(Command command) {
  auto options = std::make_shared<Options>();
  command.option("JDL", options->file, "The payload's job description");
  command.flag("--allow-cpu-bound", options->rules.allow_cpu_bound,
               "Let an IO-bound pilot run CPU-bound payloads too");
  command.flag("--no-heavier", options->rules.no_heavier,
               "Refuse an IO-bound payload that weighs more than the pilot");
  command.flag("--now", options->now,
               "Refuse IO-bound work while the pilot's SE has no room. The JDL is then optional");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] { return match(*options); });
}

const Subcommand kMatch("match", "Tell a pilot whether a payload is of its own kind", define);

}  // namespace
}  // namespace iogate

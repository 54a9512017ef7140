#include "tools/audit/audit.hpp"

#include <unistd.h>

#include <cerrno>
#include <memory>

#include "cli/command.hpp"
#include "cli/recorded.hpp"
#include "common/config/locate.hpp"
#include "common/util/calendar.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "monitor/record/usage_import.hpp"
#include "tools/slurm/ask_record.hpp"

namespace iogate {
namespace {

struct Options {
  std::optional<std::string> config;
  std::optional<std::string> vo;
  std::optional<std::string> user;
  std::optional<std::string> since;
  int top = 10;
  bool jobs = false;
  bool json = false;
};

AuditScope scope_of(const Options& options) {
  if (options.top < 0) throw UsageError{"--top must not be negative"};
  AuditScope scope{options.vo, static_cast<std::size_t>(options.top), options.jobs};
  if (options.user) {
    scope.uid = find_uid(*options.user);
    if (!scope.uid) throw Error("there is no user {}", printable(*options.user));
  }
  if (options.since) scope.since = past_time("--since", *options.since, wall_now());
  return scope;
}

/// Until a monitor has made the record, there may be the jobs of an earlier release.
Json read_report(const Config& config, const AuditScope& scope) {
  if (access(config.state_dir.c_str(), F_OK) != 0)
    throw Error("there is no folder {}; run this on the controller", config.state_dir);
  const bool has_record = stamp_of(record_path(config.state_dir)).value_or(FileStamp{}).size > 0;
  const std::string path =
      has_record ? record_path(config.state_dir) : usage_path(config.state_dir);
  if (access(path.c_str(), R_OK) != 0 && errno == EACCES)
    throw Error(
        "{} names other users' jobs: only root, SlurmUser and the monitor's group may read it",
        path);
  if (has_record) {
    JobRecord record(path, sql::Database::Access::kRead);
    if (record.has_tables()) return audit(record, config, scope);
  }
  JobRecord record(":memory:", sql::Database::Access::kWrite);
  import_usage(config, record);
  return audit(record, config, scope);
}

Json find_report(const Config& config, const AuditScope& scope) {
  if (can_read_record(config) || config.job_service.addresses.empty())
    return read_report(config, scope);
  const Json question =
      Json::object({{"ask", "audit"},
                    {"vo", scope.vo},
                    {"uid", scope.uid},
                    {"since", scope.since ? Json(unix_seconds(*scope.since)) : Json()},
                    {"top", scope.top},
                    {"jobs", scope.jobs}});
  try {
    return ask_record(config, question);
  } catch (const Error&) {
    // On a controller whose monitor has yet to start, there is no service and no record.
    const bool has_record = stamp_of(record_path(config.state_dir)) != FileStamp{};
    if (has_record || access(config.state_dir.c_str(), F_OK) != 0) throw;
    return read_report(config, scope);
  }
}

int run(const Options& options) {
  const AuditScope scope = scope_of(options);
  const Config config = load_site_config(options.config);
  const Json report = find_report(config, scope);
  if (report["only_own"].is_true() && !options.json)
    fmt::print(stderr, "The audit shows you only your own jobs.\n");
  if (options.json) {
    fmt::print("{}\n", report.dump(2));
  } else if (report["vos"].items().empty() && !options.user && !options.vo && !scope.since &&
             !report["only_own"].is_true()) {
    fmt::print(
        "No measured job has ended yet. If jobs have run, \"iogate check\" tells whether "
        "JobService\n"
        "and the nodes' spank_iogate.so are set up.\n");
  } else if (report["vos"].items().empty()) {
    fmt::print("No job{}{} has been measured{}.\n",
               options.user ? " of user " + printable(*options.user) : "",
               options.vo ? " of VO " + printable(*options.vo) : "",
               scope.since ? " since " + local_time(*scope.since) : "");
  } else {
    fmt::print("{}", audit_text(report));
    if (const auto more = report["jobs_left_out"].count<std::int64_t>(); more > 0)
      fmt::print("and {} earlier jobs; choose with --user, --vo or --since\n", more);
  }
  return 0;
}

void define(Command command) {
  const auto options = std::make_shared<Options>();
  command.option("--vo", options->vo, "Only this VO");
  command.option("--user", options->user, "Only this user");
  command.option("--since", options->since,
                 "Only jobs that ended since then, such as 7d or 2025-03-01");
  command.option("--top", options->top, "How many top consumers to list (default 10)");
  command.flag("--jobs", options->jobs, "List the single jobs too");
  command.option("--config", options->config, "iogate.conf (default: beside slurm.conf)");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] { return run(*options); });
}

const Subcommand kAudit("audit", "Compare jobs' declared weights with measured ones", define);

}  // namespace
}  // namespace iogate

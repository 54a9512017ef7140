#include <cmath>
#include <memory>

#include "cli/command.hpp"
#include "common/config/locate.hpp"
#include "common/service/locate.hpp"
#include "common/state/costs.hpp"
#include "common/tags/spelling.hpp"
#include "common/util/calendar.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "gate/policy/classify.hpp"
#include "gate/queue/cost_query.hpp"
#include "tools/slurm/client.hpp"
#include "tools/slurm/gate_status.hpp"
#include "tools/slurm/job_activity.hpp"
#include "tools/slurm/receipt.hpp"

namespace iogate {
namespace {

struct Options {
  std::string job;
  bool json = false;
};

struct Job {
  std::string id, state, reason, account, group, partition, qos, user, cpus, name, comment, uid;
  std::string work_dir, number, licences;

  bool is_pending() const { return state == "PENDING"; }
  bool is_held() const { return is_pending() && reason.starts_with("iogate"); }
  bool has_ended() const {
    return !is_pending() && state != "RUNNING" && state != "SUSPENDED" && state != "CONFIGURING";
  }
};

std::optional<Job> find_job(const std::string& id) {
  std::vector<std::vector<std::string>> rows;
  try {
    rows = query_jobs(
        {"JobArrayID", "State", "Reason", "Account", "GroupName", "Partition", "QOS", "UserName",
         "NumCPUs", "Name", "Comment", "UserID", "WorkDir", "JobID", "Licenses"},
        {"--states=all", "--jobs=" + id});
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("Invalid job id") == std::string_view::npos) throw;
  }
  std::vector<Job> jobs;
  jobs.reserve(rows.size());
  for (const std::vector<std::string>& r : rows)
    jobs.push_back({r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9], r[10], r[11], r[12],
                    r[13], r[14]});
  if (jobs.empty()) return std::nullopt;
  // squeue lists all components of a heterogeneous job, whichever it is asked for.
  if (const auto named = std::ranges::find(jobs, id, &Job::id); named != jobs.end()) return *named;
  // Of an array, the tasks that still wait are the ones to explain, and then those that run.
  return std::ranges::min(
      jobs, {}, [](const Job& job) { return std::pair(!job.is_pending(), job.has_ended()); });
}

/// The gate tells the cost to the job's owner, root and SlurmUser.
std::optional<CostAnswer> ask_for_cost(const Job& job) {
  const auto number = static_cast<JobId>(parse_number(job.number).value_or(0));
  try {
    return decode_cost(ask_gate(encode_cost_query(number), job.partition, job.account));
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// By its tag and the rules.
Classification weigh(const Job& job, const Config& config) {
  const Classifier classifier(config);
  JobFacts facts{job.account, job.group, job.partition, job.qos, job.user, job.name};
  facts.uid = static_cast<std::uint32_t>(parse_number(job.uid).value_or(0));
  facts.cpus = static_cast<std::uint32_t>(parse_number(job.cpus).value_or(1));
  facts.work_dir = job.work_dir;
  facts.licences = job.licences;
  return classifier.classify(job.comment, facts);
}

void add_cost(const CostAnswer& answer, const std::optional<Status>& status, Json& report) {
  const auto exact = [](float value) { return parse_number(fmt::format("{:g}", value)); };
  report.set("io_weight", exact(answer.weight));
  report.set("weight_source", name_of(answer.source));
  report.set("rule", answer.rule);
  const bool is_io_bound = std::ranges::any_of(answer.claims, &CostAnswer::Claim::io_bound);
  report.set("class", is_io_bound ? "io" : "cpu");
  if (answer.place.position > 0) report.set("position", answer.place.position);
  if (const std::optional<WallTime> start = answer.place.expected_start)
    report.set("expected_start",
               static_cast<std::int64_t>(unix_seconds(std::max(*start, wall_now()))));
  Json costs = Json::array();
  for (const CostAnswer::Claim& claim : answer.claims) {
    Json cost = Json::object(
        {{"name", claim.resource}, {"cost", exact(claim.slots)}, {"replica", claim.replica}});
    for (const ResourceStatus& resource :
         status ? status->resources : std::vector<ResourceStatus>()) {
      if (resource.name != claim.resource) continue;
      cost.set("state", resource.shown_state());
      cost.set("load", resource.load);
      cost.set("slots", resource.usage.slots);
      cost.set("slots_used", resource.usage.slots_used);
      cost.set("held", resource.usage.held);
      cost.set("note", resource.note);
    }
    costs.push(cost);
  }
  report.set("resources", costs);
}

/// What takes iogate.conf, which a submit host may lack.
void add_site_view(const Job& job, std::optional<CostAnswer> answer,
                   const std::optional<Status>& status, Json& report) {
  const Config config = load_site_config();
  Classification weighed = weigh(job, config);
  const bool may_learn =
      weighed.source == WeightSource::kDefault || config.learn.mode == Learn::kCorrect;
  if (!answer && weighed.kind && may_learn && config.learn.mode != Learn::kNo)
    report.set("learned_weight_hidden", true);
  if (!answer) add_cost(answer.emplace(cost_answer(weighed, config)), status, report);
  const Demand& demand = weighed.demand;
  if (answer->claims.empty() && is_io_bound(config.settings, answer->weight))
    report.set("class", "io");
  report.set("vo", demand.vo != 0 ? Json(config.vos[demand.vo].name) : Json());
  std::erase(weighed.file_names, "");
  report.set("files", weighed.file_names);
  const std::string problem =
      weighed.problem.empty() ? spelling_hint(job.comment) : weighed.problem;
  report.set("tag_problem", problem.empty() ? Json() : Json(problem));
  if (!job.is_pending())
    add_activity(static_cast<JobId>(parse_number(job.number).value_or(0)), config, report);
}

/// Without a job service, a site keeps no record.
Json receipt_of(const std::string& id, std::optional<std::uint32_t> owner) {
  const Config config = service::config_if_any();
  if (config.job_service.addresses.empty() && variable("IOGATE_SERVICE").empty()) return {};
  return fetch_receipt(config, id, owner);
}

/// `id` may be that of the whole array, of which `job` is a task.
Json examine(const Job& job, const std::string& id) {
  Json report = Json::object(
      {{"job", job.id},
       {"state", job.state},
       {"held", job.is_held()},
       {"reason", job.has_ended() && job.reason.starts_with("iogate") ? "" : job.reason},
       {"position", Json()},
       {"expected_start", Json()},
       {"cpus", static_cast<int>(parse_number(job.cpus).value_or(1))}});
  std::vector<std::string> problems;
  std::optional<Status> status;
  try {
    status = fetch_status();
  } catch (const Error& error) {
    problems.emplace_back(error.what());
  }
  std::optional<CostAnswer> answer = ask_for_cost(job);
  if (answer && answer->reason && job.is_held()) report.set("reason", answer->reason);
  if (answer && answer->would_hold) report.set("would_hold", answer->would_hold);
  if (answer && answer->is_withheld) answer.reset();
  report.set("cost_from_gate", answer.has_value());
  if (answer) {
    add_cost(*answer, status, report);
    add_lost_time(*answer, report);
  }
  const std::string problem = failure_of([&] { add_site_view(job, answer, status, report); });
  if (!problem.empty()) problems.push_back(problem);
  const auto owner = static_cast<std::uint32_t>(parse_number(job.uid).value_or(0));
  Json receipt;
  const std::string unrecorded = failure_of([&] { receipt = receipt_of(id, owner); });
  // The job service's failure is told once.
  if (!unrecorded.empty() && unrecorded != problem) problems.push_back(unrecorded);
  add_receipt(receipt, report);
  if (job.has_ended() && is_measured_reader(report)) report.set("class", "io");
  if (!job.is_pending() && !report["tasks"].is_null()) report.set("job", id);
  report.set("problems", problems);
  return report;
}

/// For a job that slurmctld does not show. `problem` is why it could not be asked, if so.
Json examine_record(const std::string& id, const std::string& problem) {
  Json receipt;
  const std::string unrecorded = failure_of([&] { receipt = receipt_of(id, std::nullopt); });
  if (receipt.is_null() && !problem.empty()) throw Error("{}", problem);
  if (receipt.is_null() && !unrecorded.empty())
    throw Error("job {} is not in the queue, or you may not see it; and for its record, {}", id,
                unrecorded);
  if (receipt.is_null())
    throw Error(
        "job {} is not in the queue or in the record of started jobs, or you may not see it", id);
  Json report = Json::object({{"job", id},
                              {"state", receipt["ended"].is_null() ? "UNKNOWN" : "ENDED"},
                              {"held", false},
                              {"reason", ""},
                              {"position", Json()},
                              {"expected_start", Json()},
                              {"cost_from_gate", false},
                              {"problems", Json::array()}});
  if (!problem.empty()) report["problems"].push(problem);
  add_receipt(receipt, report);
  if (receipt["measured_seconds"].number() > 0)
    report.set("class", is_measured_reader(report) ? "io" : "cpu");
  return report;
}

void print_cost(const Json& cost) {
  fmt::print("  {} {} on {}", cost["replica"].is_true() ? "may cost" : "costs",
             counted(cost["cost"].number().value_or(0), "slot"), cost["name"].text().value_or(""));
  if (const std::optional<std::string> state = cost["state"].text()) {
    const std::optional<double> load = cost["load"].number();
    const auto slots = [&cost](std::string_view key) {
      return std::round(cost[key].number().value_or(0) * 100) / 100;
    };
    fmt::print(", which is {}: {}{:g} of {:g} slots used, {} held", *state,
               load ? fmt::format("load {:.2f}, ", *load) : "", slots("slots_used"), slots("slots"),
               counted(cost["held"].count<int>(), "job"));
  }
  const std::string note = cost["note"].text().value_or("");
  fmt::print("{}\n", note.empty() ? "" : " (" + note + ")");
}

void print_place(const Job& job, const Json& report) {
  if (report["position"].is_null()) {
    if (!report["cost_from_gate"].is_true()) fmt::print("  its owner can see its place in line\n");
    return;
  }
  const std::optional<double> start = report["expected_start"].number();
  // An array's tasks get numbers of their own only as they start.
  const bool is_array = job.id.starts_with(job.number + '_');
  fmt::print("  {}number {} in line; {}\n", is_array ? "the array's next task is " : "",
             report["position"].count<std::uint32_t>(),
             start ? "expected to start at about " + local_time(from_unix(*start))
                   : "there is nothing to go by for when it will start");
}

const char* class_text(const Job& job, const Json& report) {
  if (job.has_ended()) return "";
  if (report["class"].text() == "io") return ": IO-bound";
  if (is_measured_reader(report) || report["streams"].number() > kNegligibleStreams)
    return ": never held for load, though it is measured to use the storage";
  // The figures of a job that has started may not have arrived yet.
  return job.is_pending() ? ": CPU-bound, never held for load" : ": never held for load";
}

void print_weight(double weight, const Job& job, const Json& report) {
  const std::string cpus = counted(report["cpus"].count<int>(), "CPU");
  const std::string source = report["weight_source"].text().value_or("");
  if (report["learned_weight_hidden"].is_true()) {
    fmt::print("  by its tag and the rules, IO weight {:g} on {}\n", weight, cpus);
    fmt::print("  a weight learned from earlier jobs may apply instead; its owner can see it\n");
  } else if (source == name_of(WeightSource::kStart) && job.state != "RUNNING") {
    fmt::print("  it started with IO weight {:g} on {}\n", weight, cpus);
  } else {
    const std::optional<std::string> rule = report["rule"].text();
    fmt::print("  IO weight {:g} ({}{}) on {}{}\n", weight, source, rule ? " " + *rule : "", cpus,
               class_text(job, report));
  }
}

void print_last_lines(const Json& report) {
  for (const Json& problem : report["problems"].items())
    fmt::print("  not shown: {}\n", problem.text().value_or(""));
  if (const auto advice = report["advice"].text()) fmt::print("{}\n", *advice);
}

void print_record(const Json& report) {
  fmt::print("{} {} ({}) of {} {}.\n", report["tasks"].is_null() ? "Job" : "Array",
             report["job"].text().value_or(""), printable(report["name"].text().value_or("")),
             UserNames().of(report["uid"].count<uid_t>()),
             report["ended"].is_null() ? "has started, and the record does not have its end"
                                       : "has ended");
  fmt::print("{}{}", receipt_text(report), activity_text(report));
  print_last_lines(report);
}

void print_text(const Job& job, const Json& report) {
  const std::string reason = printable(report["reason"].text().value_or(""), 400);
  if (job.is_held()) {
    fmt::print("Job {} is held. {}\n", job.id, reason);
    print_place(job, report);
  } else if (job.is_pending()) {
    fmt::print("Job {} is not held by iogate. Slurm's reason: {}\n", job.id, reason);
  } else if (!report["tasks"].is_null()) {
    fmt::print("Array {} {}.\n", report["job"].text().value_or(""),
               job.has_ended() ? "has ended" : "is running");
  } else {
    fmt::print("Job {} is {}.\n", job.id, lower(job.state));
  }
  fmt::print("{}{}", receipt_text(report), activity_text(report));
  // The SE's state now, and what such a job would cost now, are no part of a receipt.
  if (job.has_ended() && report["measured_seconds"].number() > 0) return print_last_lines(report);
  if (!job.is_pending() && !report["cost_from_gate"].is_true() &&
      !report["learned_weight_hidden"].is_true())
    fmt::print("By its tag and the rules now:\n");
  if (const auto verdict = report["would_hold"].text())
    fmt::print("  enforce mode would hold it. {}\n", *verdict);
  if (const auto weight = report["io_weight"].number()) print_weight(*weight, job, report);
  if (const auto vo = report["vo"].text()) fmt::print("  VO {}\n", *vo);
  for (const Json& cost : report["resources"].items()) print_cost(cost);
  for (const Json& file : report["files"].items())
    fmt::print("  reads {}\n", printable(file.text().value_or(""), 400));
  if (const auto problem = report["tag_problem"].text())
    fmt::print("  ignored in its tag: {}\n", *problem);
  print_last_lines(report);
}

int run(const Options& options) {
  const std::string& id = options.job;
  if (id.empty() || id.find_first_not_of("0123456789_+") != std::string::npos)
    throw Error("'{}' is not a job id", printable(id));
  std::optional<Job> job;
  const std::string problem = failure_of([&] { job = find_job(id); });
  const Json report = job ? examine(*job, id) : examine_record(id, problem);
  if (options.json) {
    fmt::print("{}\n", report.dump(2));
  } else if (job) {
    print_text(*job, report);
  } else {
    print_record(report);
  }
  return 0;
}

void define(Command command) {
  const auto options = std::make_shared<Options>();
  command.required("jobid", options->job,
                   "The job, an array or one of its tasks, even if it has ended");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] { return run(*options); });
}

const Subcommand kExplain("explain", "Say why a job is held, or what it did to the storage",
                          define);

}  // namespace
}  // namespace iogate

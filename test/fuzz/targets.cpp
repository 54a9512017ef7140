// libFuzzer targets for every parser in iogate. IOGATE_FUZZ names the one to run.
// Bad input may throw Error. Any other exception, and any broken promise below, is a finding.
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <map>

#include "common/config/slurm_conf.hpp"
#include "common/state/live_jobs.hpp"
#include "common/state/overrides.hpp"
#include "common/state/private_status.hpp"
#include "common/state/snapshot.hpp"
#include "common/state/status.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "gate/policy/classify.hpp"
#include "gate/queue/wait_claim.hpp"
#include "monitor/jobs/handshake.hpp"
#include "monitor/publish/history.hpp"
#include "monitor/record/usage_import.hpp"
#include "monitor/sources/exposition.hpp"
#include "monitor/sources/formats.hpp"
#include "monitor/steer/steering.hpp"
#include "node/cgroup/io_bytes.hpp"
#include "tools/report/report.hpp"
#include "tools/sim/scenarios/replay.hpp"
#include "tools/submit/comment.hpp"
#include "tools/submit/job.hpp"
#include "tools/submit/words.hpp"
#include "tools/transfer/locations.hpp"

namespace iogate {
namespace {

void require(bool holds, const char* promise) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n", promise);
  std::abort();
}

/// Runs a step that must not refuse its input.
template <typename Step>
auto must(Step step) noexcept {
  return step();
}

template <typename Step>
void attempt(Step step) {
  try {
    step();
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal gives its cause");
  }
}

/// The first line, which sets a parser up, and the rest, which it reads.
std::pair<std::string_view, std::string_view> first_line(std::string_view text) {
  const std::size_t end = std::min(text.find('\n'), text.size());
  return {text.substr(0, end), text.substr(std::min(end + 1, text.size()))};
}

/// A path at which a reader finds `text`.
std::string as_file(std::string_view text) {
  static const Descriptor file(memfd_create("input", MFD_CLOEXEC));
  require(ftruncate(file.get(), 0) == 0 && pwrite(file.get(), text.data(), text.size(), 0) >= 0,
          "the input can be stored");
  return fmt::format("/proc/self/fd/{}", file.get());
}

const SiteView& site() {
  static const SiteView instance = must([] {
    return site_of(
        read_config("StorageName=se1 Default=yes Slots=8 Prefix=/vo\n"
                    "StorageName=se2 Slots=8 Root=root://door//pnfs\n"
                    "ResourceName=mds Tag=MetadataWeight Slots=4\n",
                    "iogate.conf"));
  });
  return instance;
}

void fuzz_tag(std::string_view text) {
  const Classification job = must([&] { return Classifier(site().config).classify(text, {}); });
  require(job.demand.weight >= 0 && job.demand.weight <= 1, "a weight is from 0 to 1");
  require(job.problem == printable(job.problem, job.problem.size()), "a message is printable");

  const Tag tag = read_tag(text, site().attributes);
  const Comment comment = write_comment(tag, site());
  const Tag again = must([&] { return read_tag(comment.text, site().attributes); });
  require(comment.text.size() <= kMaxCommentBytes, "a comment fits");
  require(again.io_weight == tag.io_weight && again.io_intensity == tag.io_intensity &&
              again.site_weights == tag.site_weights && again.storage == tag.storage,
          "a written tag reads back the same");
  require(!comment.warnings.empty() || again.files.size() + again.file_keys.size() ==
                                           tag.files.size() + tag.file_keys.size(),
          "no file is dropped in silence");
}

void fuzz_file_name(std::string_view text) {
  const std::optional<FileName> file = normalise_file_name(text);
  if (!file) return;
  require(!file->text().empty() && file->path.find("//") == std::string::npos, "a path is clean");
  require(file->host.find_first_of("@?/") == std::string::npos, "a host is only a host");
}

void fuzz_submit(std::string_view text) {
  for (const BatchJob& job : read_submission(text, site(), {{"/nonexistent"}}).jobs) {
    const std::string script = batch_script(job);
    std::string header;
    for (const std::string_view line : split(script, '\n')) {
      if (!line.starts_with('#')) break;
      header += fmt::format("{}\n", line);
    }
    std::vector<std::string> options = split_directives(header);
    require(take_comment(options).value_or("") == job.comment, "sbatch sees the comment");
    require(options.size() <= job.options.size() + 2, "no value adds an option");
  }
}

void fuzz_hook(std::string_view text) {
  const auto [earlier, values] = first_line(text);
  std::vector<std::string> options = split_directives(earlier);
  const std::vector<std::string> assignments = split_arguments(values);
  const std::string existing = take_comment(options).value_or("");
  const std::string word = directive_quote(
      must([&] { return forward_assignments(assignments, site(), existing); }).text);
  require(split_directives(word).size() == 1, "a comment is one word of one line");
}

void fuzz_config(std::string_view text) { read_config(text, "iogate.conf"); }

void fuzz_slurm_conf(std::string_view text) {
  attempt([&] {
    const Settings settings = read_settings(text, "slurm.conf");
    require(settings.low <= settings.high, "the thresholds are in order");
  });
  // An Include line would open whatever path the fuzzer makes up.
  if (lower(text).find("include") == std::string::npos) SlurmConf(as_file(text)).settings();
}

void fuzz_metrics(std::string_view text) {
  const auto [selector, page] = first_line(text);
  // Patterns come from the admin and go to the C library, whose regcomp is not under test.
  const bool has_pattern = selector.find('~') != std::string_view::npos;
  SeriesSelector(has_pattern ? R"(bytes_total{disk=~"sd.*"})" : selector).select(page);
}

void fuzz_reply(std::string_view text) {
  const auto [pointer, body] = first_line(text);
  attempt([body = body] { parse_xrootd_stats(body); });
  attempt([body = body] { prometheus_values(200, body); });
  attempt([body = body] { cgroups::io_bytes(body); });
  attempt([body = body] { cgroup_stall_seconds(body); });
  attempt([body = body] { dcache_figures(Json::parse(body), {}, Combine{}); });
  require(std::isfinite(figure_at(Json::parse(body), pointer)), "a figure is finite");
}

service::Message through_frame(const service::Message& message) {
  service::FrameReader reader;
  reader.append(encode_frame(message));
  return reader.next(service::kMaxAnswerBytes).value();
}

void serve_frames(std::string_view bytes) {
  constexpr std::size_t kPiece = 61;
  service::FrameReader reader;
  static const auto config = std::make_shared<const Config>(
      read_config("StorageName=a Slots=2 Default=yes Brake=yes\nStorageName=se1 Slots=1", "fuzz"));
  service::Steering steering;
  Time now;
  service::ClientId client = 0;
  steering.configure(config, {}, now);
  steering.expect_gate();
  for (std::size_t at = 0; at < bytes.size(); at += kPiece) {
    reader.append(bytes.substr(at, kPiece));
    while (const std::optional<service::Message> message = reader.next(service::kMaxRequestBytes)) {
      require(must([&] { return through_frame(*message); }).index() == message->index(),
              "a message can be sent again");
      if (const auto* hello = std::get_if<service::Hello>(&*message)) {
        check_hello(*hello, "127.0.0.1:7700");
      }
      client = (client + 1) % 3;
      now += Seconds(2);
      if (const auto* step = std::get_if<service::StepUsage>(&*message))
        steering.report(client, *step, now);
      if (const auto* transfer = std::get_if<service::Transfer>(&*message))
        steering.transfer(client + 3, {}, *transfer, now);
      if (std::holds_alternative<service::Pause>(*message)) steering.leave(client + 3, now);
      must([&] {
        std::vector<Allowance> allowances;
        for (const Delay& delay : steering.delays(now))
          allowances.push_back({.job = delay.job, .uid = delay.uid, .most = Seconds(9)});
        steering.allow(allowances, now);
        steering.decide(now, {});
      });
    }
  }
  // A rate that is not finite could not be decoded.
  for (const service::JobUsage& job : steering.jobs(now)) must([&] { through_frame(job); });
}

/// Chance rarely makes a length that fits, so each line is also tried as one frame.
void fuzz_message(std::string_view text) {
  attempt([&] { serve_frames(text); });
  std::string frames;
  for (const std::string_view line : split(trim(text), '\n')) {
    for (const int shift : {24, 16, 8, 0}) frames += static_cast<char>(line.size() >> shift);
    frames += line;
  }
  serve_frames(frames);
}

template <typename Decode, typename Encode>
void read_and_rewrite(std::string_view text, Decode decode, Encode encode) {
  attempt([&] {
    const std::string written = encode(decode(text));
    must([&] { decode(written); });
  });
}

void fuzz_state(std::string_view text) {
  read_and_rewrite(text, decode_snapshot, encode_snapshot);
  read_and_rewrite(text, decode_private_status, encode_private_status);
  read_and_rewrite(text, decode_live_jobs, encode_live_jobs);
  read_and_rewrite(text, decode_overrides, encode_overrides);
  read_and_rewrite(text, decode_delays, encode_delays);
  read_and_rewrite(text, decode_allowances, encode_allowances);
  read_and_rewrite(text, decode_status,
                   [](const Status& status) { return to_json(status).dump(); });
  read_history(as_file(text));
}

void fuzz_transfer(std::string_view text) {
  if (const std::optional<WaitClaim> wait = decode_wait_claim(text))
    require(wait->length >= Seconds(0) && wait->length <= WaitClaim::kLongest,
            "a claim is bounded");
  std::vector<std::string> arguments;
  for (const std::string_view argument : split(text, '\0')) arguments.emplace_back(argument);
  service::Transfer request{.locations = transfer::locations_in(arguments)};
  for (const service::Location& location : request.locations)
    require(location.authority.find_first_of("@?") == std::string::npos, "no token is kept");
  must([&] { through_frame(request); });
}

void fuzz_usage(std::string_view text) {
  read_and_rewrite(text, decode_run, encode_run);
  attempt([&] {
    const std::string written = Costs::decode(text).encode();
    must([&] { Costs::decode(written); });
  });
  // A record for each input would cost far more than the parser.
  parse_versioned(text, 1);
  JobRecord record(":memory:", sql::Database::Access::kWrite);
  import_usage(text, Config{}, record);
  must([&] { record.resume(); });
}

void fuzz_trace(std::string_view text) {
  for (const sim::Job& job : sim::read_trace(text, "trace").workload.jobs) {
    require(job.cpus > 0 && job.weight >= 0 && job.weight <= 1 && std::isfinite(job.submit.count()),
            "a job can be simulated");
  }
}

void fuzz_report(std::string_view text) { to_html(report::from_simulation(text)); }

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets{
      {"tag", fuzz_tag},         {"file_name", fuzz_file_name}, {"submit", fuzz_submit},
      {"hook", fuzz_hook},       {"config", fuzz_config},       {"slurm_conf", fuzz_slurm_conf},
      {"metrics", fuzz_metrics}, {"reply", fuzz_reply},         {"message", fuzz_message},
      {"state", fuzz_state},     {"trace", fuzz_trace},         {"usage", fuzz_usage},
      {"report", fuzz_report},   {"transfer", fuzz_transfer}};
  const char* name = std::getenv("IOGATE_FUZZ");
  require(name != nullptr && targets.contains(name), "IOGATE_FUZZ names a target");
  return targets.at(name);
}

}  // namespace
}  // namespace iogate

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const iogate::Target target = iogate::chosen_target();
  iogate::attempt([&] { target({data, size}); });
  return 0;
}

#include "tools/slurm/receipt.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/state/costs.hpp"
#include "common/util/calendar.hpp"
#include "common/util/text.hpp"
#include "tools/slurm/ask_record.hpp"
#include "tools/slurm/state_access.hpp"

namespace iogate {
namespace {

/// A cause is worth a sentence if it took this part of the job's time, and this long.
constexpr double kNotablePart = 0.2;
constexpr double kNotableSeconds = 1;
/// Below this size, a request's round trip costs more than its data.
constexpr double kTinyRequestBytes = 32 << 10;
/// A job that moves this much each second uses the storage, however little it waits for it.
constexpr double kReaderBytesPerSecond = 1e6;

double figure(const Json& json, std::string_view key) { return json[key].number().value_or(0); }

double total_of(const Json& report, std::string_view key) {
  double sum = 0;
  for (const Json& use : report["usage"].items()) sum += figure(use, key);
  return sum;
}

std::string storage_of(const Json& use) {
  return printable(use["storage"].text().value_or("the storage"));
}

std::string bytes_text(double bytes) {
  if (bytes < 999.5) return fmt::format("{:.0f} bytes", bytes);
  std::string_view units = "kMGTP";
  for (bytes /= 1000; bytes >= 999.5 && units.size() > 1; bytes /= 1000) units.remove_prefix(1);
  return fmt::format("{:.3g} {}B", bytes, units[0]);
}

std::string time_text(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f} s", seconds);
  if (seconds < 600) return fmt::format("{:.0f} s", seconds);
  if (seconds < 36000) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

/// Keeps the sentence of the cause that took the most time.
class Advice {
 public:
  explicit Advice(double job_seconds) : job_seconds_(job_seconds) {}

  /// Such as "Most of its time", for a cause that kept streams busy for so long.
  const char* share(double seconds) const {
    return seconds > job_seconds_ / 2 ? "Most of its time" : "Much of its time";
  }

  void offer(double seconds, std::string sentence) {
    if (seconds <= std::max({kNotablePart * job_seconds_, kNotableSeconds, seconds_})) return;
    seconds_ = seconds;
    sentence_ = std::move(sentence);
  }

  const std::optional<std::string>& sentence() const { return sentence_; }

 private:
  double job_seconds_;
  double seconds_ = 0;
  std::optional<std::string> sentence_;
};

/// `active` is the job's time without its pauses and waits.
void consider_use(const Json& use, double active, Advice& advice) {
  // Several streams at once take no more of the job's time than it had.
  const double streams = figure(use, "stream_seconds");
  const double scale = streams > active ? active / streams : 1;
  const double look_ups = scale * figure(use, "metadata_seconds");
  advice.offer(look_ups, fmt::format("{} went into look-ups of small files on {}; fewer and larger "
                                     "files, such as one archive or a container image, would help.",
                                     advice.share(look_ups), storage_of(use)));

  const double requests = figure(use, "requests") - figure(use, "metadata_requests");
  const double bytes = figure(use, "io_bytes");
  if (requests < 1 || bytes == 0 || bytes / requests >= kTinyRequestBytes) return;
  const double moving = scale * streams - look_ups;
  advice.offer(moving,
               fmt::format("{} went into requests of only about {} each on {}; reading and "
                           "writing in blocks of 1 MB or more would help.",
                           advice.share(moving), bytes_text(bytes / requests), storage_of(use)));
}

/// A tag counts only where nothing else does, since a hold is no part of the job's own time.
std::optional<std::string> advice_on_tag(const Json& report, double active) {
  const std::optional<double> declared = report["declared_weight"].number();
  if (!declared || active < kNotableSeconds || figure(report, "unfinished_runs") > 0)
    return std::nullopt;
  const double cpus = std::max(figure(report, "cpus"), 1.0);
  const double measured = std::min(total_of(report, "stream_seconds") / active / cpus, 1.0);
  const std::string facts = fmt::format(
      "Its tag says IO weight {:g}, but it was measured at {:.2f}", *declared, measured);
  if (measured > *declared + kTagTolerance)
    return facts + "; with that in the tag, such jobs would start when the storage has room.";
  if (measured < *declared - kTagTolerance && figure(report, "held_seconds") > kNotableSeconds)
    return facts + "; with that in the tag, such jobs would be held less.";
  return std::nullopt;
}

std::optional<std::string> advice_on(const Json& report) {
  const double seconds = figure(report, "measured_seconds");
  if (seconds == 0) return std::nullopt;
  const double paused = figure(report, "paused_seconds");
  const double waited = figure(report, "waited_seconds");
  const double active = std::max(seconds - paused - waited, 0.0);
  const auto percent = [&](double part) { return 100 * std::min(part / seconds, 1.0); };
  Advice advice(seconds);
  advice.offer(paused,
               fmt::format("The brake paused it for {:.0f}% of its time, because its user had "
                           "more than a fair share of the streams on an overloaded SE; fewer "
                           "such jobs or streams at once would help.",
                           percent(paused)));
  advice.offer(waited, fmt::format("It waited for transfer slots for {:.0f}% of its time; fewer "
                                   "transfers at once, or copying while it computes, would help.",
                                   percent(waited)));
  for (const Json& use : report["usage"].items()) consider_use(use, active, advice);
  return advice.sentence() ? advice.sentence() : advice_on_tag(report, active);
}

std::string runs_text(const Json& report) {
  const double runs = figure(report, "runs");
  const double unfinished = figure(report, "unfinished_runs");
  const double failed = figure(report, "failed_runs");
  std::string text = "  ";
  if (const std::optional<double> tasks = report["tasks"].number())
    text += counted(*tasks, "task") + ' ';
  text += report["ended"].is_null() ? "started at " : "ran from ";
  text += local_time(from_unix(figure(report, "started")));
  if (const std::optional<double> ended = report["ended"].number())
    text += " to " + local_time(from_unix(*ended));
  if (runs > std::max(figure(report, "tasks"), 1.0)) text += ", in " + counted(runs, "run");
  if (runs > 1 && unfinished > 0) text += fmt::format("; {:.0f} still running", unfinished);
  if (runs > 1 && failed > 0) text += fmt::format("; {:.0f} failed or cancelled", failed);
  if (runs == 1 && failed > 0) text += ", and failed or was cancelled";
  return text + '\n';
}

std::string use_text(const Json& use, double job_seconds) {
  const double streams = figure(use, "stream_seconds");
  std::string text =
      fmt::format("  on {}: read {} and wrote {}, in {}\n", storage_of(use),
                  bytes_text(figure(use, "read_bytes")), bytes_text(figure(use, "written_bytes")),
                  counted(std::round(figure(use, "requests")), "request"));
  if (streams == 0 || job_seconds == 0) return text;
  return text + fmt::format(
                    "    {} of stream time, or {:.2f} streams on average; {:.0f}% of it in "
                    "look-ups\n",
                    time_text(streams), streams / job_seconds,
                    100 * figure(use, "metadata_seconds") / streams);
}

}  // namespace

Json fetch_receipt(const Config& config, std::string_view id, std::optional<std::uint32_t> owner) {
  const std::size_t mark = id.find_first_of("_+");
  std::optional<double> job = parse_number(id.substr(0, mark));
  std::optional<double> task;
  if (mark != std::string_view::npos) {
    const std::optional<double> index = parse_number(id.substr(mark + 1));
    if (!job || !index || std::max(*job, *index) >= 0x1p32 - 1) return {};
    // The parts of a heterogeneous job have consecutive numbers.
    if (id[mark] == '+') *job += *index;
    if (id[mark] == '_') task = index;
  }
  // The read itself may take longer than this probe allows, without StateDir hanging.
  access_state(config, config.state_dir, [&] { return can_read_record(config) ? "" : "-"; });
  return ask_record(
      config,
      Json::object({{"ask", "receipt"}, {"job", job}, {"task", task}, {"uid", owner}}))["receipt"];
}

void add_receipt(const Json& receipt, Json& report) {
  for (const char* key : {"waited_seconds", "paused_seconds", "time_given_back_seconds"})
    report.set(key, std::max(figure(report, key), figure(receipt, key)));
  for (const auto& [key, value] : receipt.members()) {
    if (report[key].is_null()) report.set(key, value);
  }
  if (receipt.is_null()) {
    report.set("usage", Json::array());
    report.set("held_seconds", Json());
  }
  report.set("advice", advice_on(report));
}

bool is_measured_reader(const Json& report) {
  const double seconds = figure(report, "measured_seconds") - figure(report, "paused_seconds");
  return total_of(report, "stream_seconds") > kNegligibleStreams * std::max(seconds, 1.0) ||
         total_of(report, "io_bytes") > kReaderBytesPerSecond * std::max(seconds, 1.0);
}

std::string receipt_text(const Json& report) {
  if (figure(report, "runs") == 0) return {};
  const double seconds = figure(report, "measured_seconds");
  const std::vector<Json> usage = report["usage"].items();
  std::string text = runs_text(report);
  for (const Json& use : usage) text += use_text(use, seconds);
  if (usage.empty() && !report["ended"].is_null())
    text += seconds > 0 ? "  used no SE\n" : "  no node has reported its use of the storage\n";
  if (const double held = figure(report, "held_seconds"); held > 0) {
    text += fmt::format("  iogate held it for {} {}\n", time_text(held),
                        figure(report, "runs") > 1 ? "in all" : "before it started");
  } else if (figure(report, "waited_seconds") + figure(report, "paused_seconds") == 0 &&
             !report["held"].is_true()) {
    text += "  iogate has not held or slowed it\n";
  }
  return text;
}

}  // namespace iogate

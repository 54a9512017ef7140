#include "common/state/runs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
constexpr const char* kNewerFile = "/runs.jsonl";
constexpr const char* kOlderFile = "/runs.1.jsonl";
/// About 30,000 jobs, which is what the monitor can miss while it is away without losing any.
constexpr off_t kFullBytes = off_t{16} << 20;
constexpr std::size_t kMostHeaderBytes = 256;

Seconds seconds_from(const Json& json) {
  return Seconds(std::clamp(json.number().value_or(0), 0.0, 1e10));
}

/// One of the two files, open for reading.
class RunsFile {
 public:
  /// One that is absent, or lacks its first line as yet, has no name.
  explicit RunsFile(const std::string& path)
      : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (file_.get() < 0 && errno != ENOENT) throw Error("cannot read {}: {}", path, errno_text());
    const std::string start = read_at(file_, 0, kMostHeaderBytes);
    const std::size_t end = start.find('\n');
    if (end == std::string::npos) return;
    name_ = start.substr(0, end);
    // A header that is no JSON does not make the lines after it wrong.
    if (failure_of([this] { Json::parse(name_); }).empty()) parse_versioned(name_, kVersion);
  }

  const std::string& name() const { return name_; }

  void read(RunsPosition& position, std::vector<Run>& runs) const {
    if (name_.empty()) return;
    const off_t size = lseek(file_.get(), 0, SEEK_END);
    if (position.file != name_ || position.offset > size) position = {name_, std::ssize(name_) + 1};
    std::string text = read_at(file_, position.offset,
                               std::clamp<off_t>(size - position.offset, 0, 4 * kFullBytes));
    text.resize(text.rfind('\n') + 1);
    position.offset += std::ssize(text);
    for (const std::string_view line : split(text, '\n')) {
      if (!line.empty()) failure_of([&] { runs.push_back(decode_run(line)); });
    }
  }

 private:
  Descriptor file_;
  std::string name_;
};

}  // namespace

std::string encode_run(const Run& run) {
  Json json = Json::object({{"job", run.job},
                            {"array", run.array},
                            {"task", run.task},
                            {"uid", run.kind.uid},
                            {"vo", run.kind.jobs.vo},
                            {"job_type", run.kind.jobs.job_type},
                            {"class", run.kind.jobs.name},
                            {"name", run.name},
                            {"account", run.account},
                            {"cpus", run.cpus},
                            {"declared", run.declared},
                            {"started", unix_seconds(run.started)}});
  if (!run.ended) {
    json.set("held", run.held.count());
    json.set("node", run.node);
    return json.dump();
  }
  json.set("ended", unix_seconds(*run.ended));
  json.set("failed", run.has_failed);
  json.set("waited", run.lost.waited.count());
  json.set("paused", run.lost.paused.count());
  json.set("given", run.given.count());
  return json.dump();
}

Run decode_run(std::string_view line) {
  const Json json = Json::parse(line);
  const auto text = [&](std::string_view key) { return json[key].text().value_or(""); };
  const auto id = [&](std::string_view key) { return json[key].count<std::uint32_t>(); };
  Run run{.job = id("job"),
          .array = id("array"),
          .task = id("task"),
          .kind = {id("uid"), {text("vo"), text("job_type"), text("class")}},
          .name = text("name"),
          .account = text("account"),
          .cpus = std::max(id("cpus"), 1U),
          .declared = json["declared"].number(),
          .started = WallTime(seconds_from(json["started"])),
          .held = seconds_from(json["held"]),
          .has_failed = json["failed"].is_true(),
          .lost = {.waited = seconds_from(json["waited"]), .paused = seconds_from(json["paused"])},
          .given = seconds_from(json["given"]),
          .node = text("node")};
  if (run.job == 0) throw Error("a run names no job");
  if (!json["ended"].is_null()) run.ended = WallTime(seconds_from(json["ended"]));
  return run;
}

void append_runs(const std::string& state_dir, const std::vector<Run>& runs) {
  const std::string path = state_dir + kNewerFile;
  const FileStamp stamp = stamp_of(path).value_or(FileStamp{});
  if (stamp.size > kFullBytes && std::rename(path.c_str(), (state_dir + kOlderFile).c_str()) != 0)
    throw Error("cannot rotate {}: {}", path, errno_text());
  if (!stamp.is_regular || stamp.size == 0 || stamp.size > kFullBytes) {
    const Json header = Json::object(
        {{"format", "iogate-runs"}, {"version", kVersion}, {"began", unix_seconds(wall_now())}});
    // It names users and their jobs, which PrivateData may hide from other users.
    replace_file(path, header.dump() + '\n', 0640);
  }

  // The empty line ends whatever a full disk has cut short.
  std::string text = "\n";
  for (const Run& run : runs) text += encode_run(run) + '\n';
  const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW));
  if (file.get() < 0 || !write_all(file.get(), text))
    throw Error("cannot write {}: {}", path, errno_text());
}

std::vector<Run> read_runs(const std::string& state_dir, RunsPosition& position) {
  std::vector<Run> runs;
  const RunsFile newer(state_dir + kNewerFile);
  if (newer.name().empty()) return runs;
  if (newer.name() != position.file) {
    // If the newer file was renamed just now, it is read below.
    const RunsFile older(state_dir + kOlderFile);
    if (older.name() != newer.name()) older.read(position, runs);
  }
  newer.read(position, runs);
  return runs;
}

}  // namespace iogate

#include "common/state/live_jobs.hpp"

#include <cmath>
#include <limits>
#include <unordered_set>

#include "common/util/error.hpp"
#include "common/util/json.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
constexpr double kLimit = std::numeric_limits<std::uint32_t>::max();

void require_size(std::size_t bytes) {
  if (bytes <= kMaxLiveJobsBytes) return;
  throw Error("the list of running jobs is larger than the limit of {} bytes", kMaxLiveJobsBytes);
}

double amount(const Json& value, double limit) {
  const double number = value.number().value_or(-1);
  if (number < 0 || number >= limit) throw Error("a running job has a figure out of range");
  return number;
}

LiveJobs::Job decode_job(const Json& row, std::size_t storage_count) {
  constexpr double kSumLimit = 1e18;
  const std::vector<Json> fields = row.items();
  if (fields.empty() || fields.size() % 4 != 0) throw Error("a running job lacks a figure");
  LiveJobs::Job job{.id = static_cast<std::uint32_t>(amount(fields[0], kLimit)),
                    .uid = static_cast<std::uint32_t>(amount(fields[1], kLimit)),
                    .can_be_paused = fields[3].is_true()};
  if (!fields[2].is_null()) job.measured = Seconds(amount(fields[2], kLimit));
  for (std::size_t at = 4; at < fields.size(); at += 4) {
    const double index = amount(fields[at], static_cast<double>(storage_count));
    job.uses.push_back({static_cast<std::uint16_t>(index), amount(fields[at + 1], kLimit),
                        amount(fields[at + 2], kLimit), amount(fields[at + 3], kSumLimit)});
  }
  return job;
}

/// Three decimals are finer than any measurement, and keep the file short.
double rounded(double value) { return std::round(value * 1000) / 1000; }

}  // namespace

std::string live_jobs_path(const std::string& state_dir) { return state_dir + "/jobs.json"; }

// A job is a row of four figures, and four more for each Use. The rows are printed directly,
// because a tree of them would cost several times the time and memory in every round.
std::string encode_live_jobs(const LiveJobs& live) {
  Json all = Json::array();
  for (const std::string& name : live.resources) all.push(Json::object({{"name", name}}));
  Json done = Json::array();
  for (const LiveJobs::Job& job : live.jobs) {
    if (job.is_done_reading) done.push(job.id);
  }
  std::string text = fmt::format(
      R"({{"version":{},"time":{:.3f},"storage":{},"done_reading":{},"nodes":{},"jobs":[)",
      kVersion, unix_seconds(live.time), all.dump(), done.dump(), to_json(live.coverage).dump());
  for (const LiveJobs::Job& job : live.jobs) {
    if (&job != live.jobs.data()) text += ',';
    text += fmt::format("[{},{},{},{}", job.id, job.uid,
                        job.measured ? fmt::format("{}", rounded(job.measured->count())) : "null",
                        job.can_be_paused);
    for (const LiveJobs::Use& use : job.uses) {
      text += fmt::format(",{},{},{},{}", use.resource, rounded(use.streams), use.slots,
                          rounded(use.slot_seconds));
    }
    text += ']';
  }
  text += "]}\n";
  require_size(text.size());
  return text;
}

LiveJobs decode_live_jobs(std::string_view text) {
  require_size(text.size());
  const Json document = parse_versioned(text, kVersion);
  LiveJobs live;
  live.time = from_unix(document["time"].number().value_or(0));
  live.coverage = coverage_from(document["nodes"]);
  for (const Json& resource : document["storage"].items())
    live.resources.push_back(resource["name"].text().value_or(""));
  std::unordered_set<std::uint32_t> done;
  for (const Json& id : document["done_reading"].items()) done.insert(id.count<std::uint32_t>());
  for (const Json& row : document["jobs"].items()) {
    LiveJobs::Job& job = live.jobs.emplace_back(decode_job(row, live.resources.size()));
    job.is_done_reading = done.contains(job.id);
  }
  return live;
}

}  // namespace iogate

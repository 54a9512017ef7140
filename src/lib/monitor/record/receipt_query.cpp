#include "monitor/record/receipt_query.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace iogate {
namespace {

class Receipt {
 public:
  /// Takes a row of read_receipt()'s statement. The newest run comes first.
  void add(sql::Row row) {
    const RunId id = row.integer();
    const auto uid = row.integer<std::uint32_t>();
    const auto array = row.integer<std::uint32_t>();
    if (!last_run_) std::tie(uid_, array_) = std::pair(uid, array);
    // Slurm uses a number again, after a cold start or once its numbers have run out.
    if (uid != uid_ || array != array_) return;
    const bool has_use = row.number_or_null().has_value();
    const std::string storage = row.text();
    const Amounts used = amounts_in(row);
    if (has_use) usage_[storage].add(used);
    if (std::exchange(last_run_, id) != id) add_run(row);
  }

  Json json(const ReceiptScope& scope) const {
    if (runs_ == 0) return {};
    const bool is_array = array_ == scope.job && !scope.task;
    return Json::object({{"uid", uid_},
                         {"name", name_},
                         {"tasks", is_array ? Json(tasks_.size()) : Json()},
                         {"runs", runs_},
                         {"unfinished_runs", unfinished_},
                         {"failed_runs", failed_},
                         {"started", started_},
                         {"ended", unfinished_ == 0 ? Json(ended_) : Json()},
                         {"cpus", cpus_},
                         {"declared_weight", declared_},
                         {"measured_seconds", wall_},
                         {"cpu_seconds", cpu_seconds_},
                         {"usage", usage()},
                         {"held_seconds", held_},
                         {"waited_seconds", waited_},
                         {"paused_seconds", paused_},
                         {"time_given_back_seconds", given_}});
  }

 private:
  void add_run(sql::Row& row) {
    tasks_.insert(row.integer<std::uint32_t>());
    const double started = row.number();
    const std::optional<double> ended = row.number_or_null();
    started_ = runs_ == 0 ? started : std::min(started_, started);
    ended_ = std::max(ended_, ended.value_or(0));
    unfinished_ += ended ? 0 : 1;
    failed_ += row.integer<int>();
    for (double* sum : {&wall_, &cpu_seconds_, &held_, &waited_, &paused_, &given_})
      *sum += row.number();
    if (++runs_ > 1) return;
    name_ = row.text();
    cpus_ = row.integer<std::uint32_t>();
    declared_ = row.number_or_null();
  }

  /// Most stream-seconds first.
  Json usage() const {
    std::vector<std::pair<std::string, Amounts>> ranked(usage_.begin(), usage_.end());
    std::ranges::stable_sort(ranked, std::greater(),
                             [](const auto& entry) { return entry.second.stream_seconds; });
    Json list = Json::array();
    for (const auto& [storage, used] : ranked) list.push(usage_json(storage, used));
    return list;
  }

  std::optional<RunId> last_run_;
  std::uint32_t uid_ = 0;
  std::uint32_t array_ = 0;
  // Of the newest run.
  std::string name_;
  std::uint32_t cpus_ = 0;
  std::optional<double> declared_;

  std::set<std::uint32_t> tasks_;
  int runs_ = 0;
  int unfinished_ = 0;
  int failed_ = 0;
  double started_ = 0;
  double ended_ = 0;
  double wall_ = 0;
  double cpu_seconds_ = 0;
  double held_ = 0;
  double waited_ = 0;
  double paused_ = 0;
  double given_ = 0;
  std::map<std::string, Amounts> usage_;
};

}  // namespace

Json with_amounts(Json row, const Amounts& used) {
  row.set("read_bytes", used.read_bytes);
  row.set("written_bytes", used.written_bytes);
  row.set("io_bytes", used.read_bytes + used.written_bytes);
  row.set("requests", used.requests);
  row.set("stream_seconds", used.stream_seconds);
  row.set("metadata_requests", used.metadata_requests);
  row.set("metadata_seconds", used.metadata_seconds);
  return row;
}

Json usage_json(const std::string& storage, const Amounts& used) {
  return with_amounts(Json::object({{"storage", storage.empty() ? Json() : Json(storage)}}), used);
}

Json read_receipt(JobRecord& record, const ReceiptScope& scope) {
  Receipt receipt;
  record.database().run(R"(
    SELECT runs.id, classes.uid, array_job, totals.storage, storage.name, read_bytes, written_bytes,
      requests, stream_ms, metadata_requests, metadata_ms, task, started, ended, failed, wall,
      cpu_seconds, held, waited, paused, given, runs.name, cpus, declared
    FROM runs CROSS JOIN classes ON classes.id = class LEFT JOIN totals ON run = runs.id
      LEFT JOIN storage ON storage.id = totals.storage
    WHERE classes.uid = coalesce(?3, classes.uid) AND runs.id IN
      (SELECT id FROM runs WHERE job = ?1 AND ?2 IS NULL UNION
       SELECT id FROM runs WHERE array_job > 0 AND array_job = ?1
         AND task BETWEEN coalesce(?2, 0) AND coalesce(?2, 4294967295))
    ORDER BY runs.id DESC)",
                        {scope.job, scope.task, scope.uid},
                        [&](sql::Row row) { receipt.add(row); });
  return receipt.json(scope);
}

}  // namespace iogate

#include "monitor/record/questions.hpp"

#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "monitor/record/receipt_query.hpp"
#include "monitor/record/use_query.hpp"
#include "tools/audit/audit.hpp"

namespace iogate {
namespace {

constexpr double kLatestTime = 1e11;
constexpr std::size_t kMostRows = 10'000;
/// These fill most of one message of the job service.
constexpr double kMostPoints = 150'000;
constexpr std::size_t kMostAuditRows = 1000;

std::optional<std::uint32_t> optional_id(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.count<std::uint32_t>());
}

UseScope scope_of(const Json& question, std::optional<std::uint32_t> owner) {
  const double since = question["since"].number().value_or(-1);
  const double until = question["until"].number().value_or(-1);
  if (since < 0 || until <= since || until > kLatestTime)
    throw Error("the time to look at must begin after 1970, and end after it begins");
  return {from_unix(since), from_unix(until), question["storage"].text(), owner};
}

Json answer_use(JobRecord& record, const Json& question, std::optional<std::uint32_t> owner) {
  const std::string by = question["by"].text().value_or("");
  if (by != "job" && by != "user" && by != "account")
    throw Error("the record has no rows by '{}'", printable(by));
  UseBy grouping = UseBy::kJob;
  if (by != "job") grouping = by == "user" ? UseBy::kUser : UseBy::kAccount;
  const std::optional<std::size_t> most = optional_id(question["most"]);
  UseList list = list_use(record, scope_of(question, owner), grouping,
                          std::min(most.value_or(kMostRows + 1), kMostRows + 1));
  if (list.rows.size() > kMostRows) {
    list.rows.pop_back();
    list.is_cut = true;
  }
  return encode_use(list);
}

Json answer_streams(JobRecord& record, const Json& question, std::optional<std::uint32_t> owner) {
  const SeriesShape shape{question["parts"].count<int>(), question["most"].count<int>(),
                          question["by_metadata"].is_true()};
  if (shape.parts < 1 || shape.parts * (shape.most_users + 1.0) > kMostPoints)
    throw Error("the parts times the users must be from 1 to {:.0f}", kMostPoints);
  return streams_by_user(record, scope_of(question, owner), shape);
}

Json answer_receipt(JobRecord& record, const Json& question, std::optional<std::uint32_t> owner) {
  const ReceiptScope scope{question["job"].count<std::uint32_t>(), optional_id(question["task"]),
                           owner ? owner : optional_id(question["uid"])};
  return Json::object({{"receipt", scope.job != 0 ? read_receipt(record, scope) : Json()}});
}

Json answer_audit(JobRecord& record, const Config& config, const Json& question,
                  std::optional<std::uint32_t> owner) {
  AuditScope scope{.vo = question["vo"].text(),
                   .top = std::min(question["top"].count<std::size_t>(), kMostAuditRows),
                   .jobs = question["jobs"].is_true(),
                   .uid = optional_id(question["uid"]),
                   .most_jobs = kMostAuditRows};
  if (owner && scope.uid.value_or(*owner) != owner)
    throw Error(
        "the audit names other users' jobs only to root, SlurmUser and the monitor's group");
  if (owner) scope.uid = owner;
  if (const std::optional<double> since = question["since"].number())
    scope.since = from_unix(*since);
  return audit(record, config, scope);
}

/// An empty one stands for a record that the monitor has yet to make.
JobRecord open_record(const std::string& path) {
  if (const std::optional<FileStamp> stamp = stamp_of(path); !stamp || stamp->size > 0) {
    JobRecord record(path, sql::Database::Access::kRead);
    if (record.has_tables()) return record;
  }
  return {":memory:", sql::Database::Access::kWrite};
}

}  // namespace

Json answer_question(const Config& config, const Json& question, const Asker& asker) {
  const std::string ask = question["ask"].text().value_or("");
  // An audit has the costs that were learned of a user's jobs, which the gate tells only that user.
  const std::optional<std::uint32_t> owner =
      asker.private_jobs || ask == "audit" ? asker.uid : std::nullopt;
  JobRecord record = open_record(record_path(config.state_dir));
  if (asker.time_limit) record.database().give_up_after(*asker.time_limit);
  Json answer;
  if (ask == "audit") {
    answer = answer_audit(record, config, question, owner);
  } else {
    record.database().transaction([&] {
      if (ask == "use") answer = answer_use(record, question, owner);
      if (ask == "streams") answer = answer_streams(record, question, owner);
      if (ask == "receipt") answer = answer_receipt(record, question, owner);
    });
  }
  if (answer.is_null()) throw Error("this release's record does not answer '{}'", printable(ask));
  answer.set("only_own", owner.has_value());
  return answer;
}

}  // namespace iogate

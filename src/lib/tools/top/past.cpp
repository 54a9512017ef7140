#include "tools/top/past.hpp"

#include <fmt/format.h>

#include <array>

#include "common/util/calendar.hpp"
#include "common/util/users.hpp"
#include "monitor/record/use_query.hpp"
#include "tools/slurm/ask_record.hpp"

namespace iogate::top {
namespace {

Row row_of(const UseRow& use, Grouping grouping, Seconds length, UserNames& users) {
  const auto rate = [&](double amount) { return amount / length.count(); };
  Row row{.details = {.id = "",
                      .user = grouping != Grouping::kAccount ? users.of(use.uid) : "",
                      .account = use.account,
                      .name = use.name,
                      .cpus = use.cpus,
                      .declared_weight = use.declared_weight},
          .job = use.job,
          .jobs = use.jobs,
          .rates = {.storage = use.storage,
                    .read_bytes_per_second = rate(use.used.read_bytes),
                    .write_bytes_per_second = rate(use.used.written_bytes),
                    .streams = rate(use.used.stream_seconds),
                    .requests_per_second = rate(use.used.requests),
                    .metadata_streams = rate(use.used.metadata_seconds)},
          .measured_weight = use.measured_weight,
          .paused = {.total = use.paused}};
  row.details.id =
      use.array != 0 ? fmt::format("{}_{}", use.array, use.task) : std::to_string(use.job);
  return row;
}

std::vector<std::string> notes_on(const UseList& list, const PastQuestion& question) {
  std::vector<std::string> notes;
  if (list.rows.empty()) {
    notes.push_back(fmt::format("The record has no use of {} from {} to {}.",
                                question.storage.value_or("any SE"), local_time(question.since),
                                local_time(question.until)));
  }
  if (list.is_cut) {
    notes.push_back(fmt::format(
        "Only the {} heaviest rows are listed. A shorter time may list all.", list.rows.size()));
  }
  if (list.is_summed) notes.emplace_back("So long a time has no CPUs, weights or pauses.");
  if (list.is_hourly)
    notes.emplace_back("For that time the record has each job's use by the hour.");
  if (question.until > wall_now() - std::chrono::minutes(1))
    notes.emplace_back("Of jobs that still run, the record may lack the last minute.");
  return notes;
}

}  // namespace

View look_back(const Config& config, const PastQuestion& question) {
  constexpr std::array kNames{"job", "user", "account"};
  const Json answer =
      ask_record(config,
                 Json::object({{"ask", "use"},
                               {"since", unix_seconds(question.since)},
                               {"until", unix_seconds(question.until)},
                               {"by", kNames.at(static_cast<std::size_t>(question.grouping))},
                               {"storage", question.storage},
                               {"most", question.limit}}),
                 question.service);
  const UseList list = decode_use(answer);
  View view{.interval = question.until - question.since,
            .only_own = answer["only_own"].is_true(),
            .since = question.since};
  if (question.limit != 0) view.notes = notes_on(list, question);
  UserNames users;
  for (const UseRow& use : list.rows) {
    view.rows.push_back(row_of(use, question.grouping, view.interval, users));
    view.rows.back().source = list.is_summed ? Source::kSums : Source::kRecord;
  }
  return view;
}

}  // namespace iogate::top

#include "tools/top/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/util/table.hpp"
#include "common/util/text.hpp"

namespace iogate::top {
namespace {

struct Column {
  const char* heading;
  /// Figures are aligned to the right.
  bool is_figure;
  std::string (*cell)(const Row&);
};

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
double rounded(double value) { return std::round(value * 1000) / 1000; }

Json weight_json(std::optional<double> weight) { return weight ? Json(rounded(*weight)) : Json(); }

Json to_json(const Row& row, Grouping grouping) {
  const JobDetails& details = row.details;
  const auto if_live = [&](const Json& value) {
    return row.source == Source::kLive ? value : Json();
  };
  Json json = Json::object();
  if (grouping == Grouping::kJob) {
    json = Json::object(
        {{"job_id", details.id}, {"job_number", row.job}, {"name", text_or_null(details.name)}});
  } else {
    json.set("jobs", row.jobs);
  }
  if (grouping != Grouping::kAccount) json.set("user", details.user);
  if (grouping != Grouping::kUser) json.set("account", text_or_null(details.account));
  json.set("cpus", details.cpus > 0 ? Json(std::llround(details.cpus)) : Json());
  json.set("storage", text_or_null(row.rates.storage));
  json.set("state", row.state());
  json.set("read_bytes_per_second", std::llround(row.rates.read_bytes_per_second));
  json.set("write_bytes_per_second", std::llround(row.rates.write_bytes_per_second));
  json.set("streams", rounded(row.rates.streams));
  json.set("metadata_streams", rounded(row.rates.metadata_streams));
  json.set("requests_per_second", rounded(row.rates.requests_per_second));
  json.set("wait_share", if_live(rounded(row.rates.waiting)));
  json.set("declared_weight", weight_json(details.declared_weight));
  json.set("measured_weight", weight_json(row.measured_weight));
  json.set("slots_held", if_live(row.rates.slots_held));
  json.set("slots_awaited", if_live(row.rates.slots_awaited));
  json.set("paused_seconds",
           row.source != Source::kSums ? Json(rounded(row.paused.total.count())) : Json());
  json.set("would_pause", if_live(row.would_pause.now));
  json.set("would_pause_seconds", if_live(rounded(row.would_pause.total.count())));
  return json;
}

std::string word(const std::string& text) { return text.empty() ? "-" : printable(text, 64); }

std::string weight(std::optional<double> value) {
  return value ? fmt::format("{:.2f}", *value) : "-";
}

std::string abridged(double value) {
  std::string_view units = " kMGTP";
  for (; value >= 999.5 && units.size() > 1; value /= 1000) units.remove_prefix(1);
  const int decimals = units[0] != ' ' && value < 99.95 ? 1 : 0;
  return fmt::format("{:.{}f}{}", value, decimals, trim(units.substr(0, 1)));
}

/// Brackets mark what observe mode has only counted.
std::string pauses(const Row& row) {
  if (row.paused.total > Seconds(0) && !row.would_pause.now)
    return fmt::format("{:.0f}s", row.paused.total.count());
  const Seconds would = row.would_pause.total;
  return would > Seconds(0) ? fmt::format("({:.0f}s)", would.count()) : "-";
}

std::string wait_share(const Row& row) {
  return row.source == Source::kLive ? fmt::format("{:.0f}%", 100 * row.rates.waiting) : "-";
}

std::string state(const Row& row) { return row.would_pause.now ? "(paused)" : row.state(); }

std::vector<Column> columns_for(Grouping grouping) {
  const Column job{"JOBID", false, [](const Row& r) { return word(r.details.id); }};
  const Column user{"USER", false, [](const Row& r) { return word(r.details.user); }};
  const Column account{"ACCOUNT", false, [](const Row& r) { return word(r.details.account); }};
  const Column jobs{"JOBS", true, [](const Row& r) { return std::to_string(r.jobs); }};
  const Column name{"NAME", false, [](const Row& r) { return word(r.details.name); }};
  std::vector<Column> columns{
      {"STORAGE", false, [](const Row& r) { return word(r.rates.storage); }},
      {"READ/s", true, [](const Row& r) { return abridged(r.rates.read_bytes_per_second); }},
      {"WRITE/s", true, [](const Row& r) { return abridged(r.rates.write_bytes_per_second); }},
      {"REQ/s", true, [](const Row& r) { return abridged(r.rates.requests_per_second); }},
      {"STREAMS", true, [](const Row& r) { return fmt::format("{:.1f}", r.rates.streams); }},
      {"WAIT", true, wait_share},
      {"DECLARED", true, [](const Row& r) { return weight(r.details.declared_weight); }},
      {"MEASURED", true, [](const Row& r) { return weight(r.measured_weight); }},
      {"STATE", false, state},
      {"PAUSED", true, pauses}};
  if (grouping == Grouping::kJob) {
    columns.insert(columns.begin(), {job, user});
    columns.push_back(name);
  } else {
    columns.insert(columns.begin(), {grouping == Grouping::kUser ? user : account, jobs});
  }
  return columns;
}

}  // namespace

Json to_json(std::span<const Row> rows, Grouping grouping) {
  Json all = Json::array();
  for (const Row& row : rows) all.push(to_json(row, grouping));
  return all;
}

Json to_json(const View& view, Grouping grouping) {
  constexpr std::array kKeys{"jobs", "users", "accounts"};
  Json document =
      Json::object({{kKeys.at(static_cast<std::size_t>(grouping)), to_json(view.rows, grouping)},
                    {"interval", view.interval.count()},
                    {"only_own_jobs", view.only_own},
                    {"notes", view.notes}});
  if (view.since) {
    document.set("since", unix_seconds(*view.since));
    document.set("until", unix_seconds(*view.since + view.interval));
  }
  return document;
}

std::string table(std::span<const Row> rows, Grouping grouping) {
  std::vector<TableColumn> columns;
  for (const Column& column : columns_for(grouping)) {
    TableColumn& shown = columns.emplace_back(TableColumn{column.is_figure, {column.heading}});
    for (const Row& row : rows) shown.cells.push_back(column.cell(row));
  }
  return lay_out(columns);
}

}  // namespace iogate::top

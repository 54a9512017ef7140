// In both files a job is a row: its id, owner and run, the three figures of its LostTime, and for
// an allowance the remaining members in their order.

#include "common/state/delays.hpp"

#include <algorithm>

#include "common/util/error.hpp"
#include "common/util/json.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
constexpr std::size_t kDelayFields = 6;
constexpr std::size_t kAllowanceFields = 11;

Json row_of(const Delay& delay) {
  return std::vector<Json>{delay.job,
                           delay.uid,
                           delay.run,
                           delay.lost.total.count(),
                           delay.lost.waited.count(),
                           delay.lost.paused.count()};
}

std::string file_of(const Json& rows) {
  return Json::object({{"version", kVersion}, {"jobs", rows}}).dump() + '\n';
}

std::vector<std::vector<Json>> rows_in(std::string_view text, std::size_t fields) {
  std::vector<std::vector<Json>> rows;
  for (const Json& row : parse_versioned(text, kVersion)["jobs"].items()) {
    if (rows.size() == kMostDelays) throw Error("it lists over {} jobs", kMostDelays);
    if (rows.emplace_back(row.items()).size() < fields) throw Error("a job lacks a figure");
  }
  return rows;
}

Seconds seconds_in(const Json& field) {
  const Seconds time(field.number().value_or(-1));
  if (time < Seconds(0) || time > Allowance::kEndless) throw Error("a time is out of range");
  return time;
}

Delay delay_in(const std::vector<Json>& row) {
  return {row[0].count<std::uint32_t>(),
          row[1].count<std::uint32_t>(),
          row[2].count<std::uint32_t>(),
          {seconds_in(row[3]), seconds_in(row[4]), seconds_in(row[5])}};
}

}  // namespace

LostTime& LostTime::operator+=(const LostTime& other) {
  for (const auto figure : {&LostTime::total, &LostTime::waited, &LostTime::paused})
    this->*figure = std::min(this->*figure + other.*figure, Allowance::kEndless);
  return *this;
}

void LostTime::raise_to(const LostTime& other) {
  for (const auto figure : {&LostTime::total, &LostTime::waited, &LostTime::paused})
    this->*figure = std::max(this->*figure, other.*figure);
}

std::string delays_path(const std::string& state_dir) { return state_dir + "/delays.json"; }

std::string encode_delays(const std::vector<Delay>& delays) {
  Json rows = Json::array();
  for (const Delay& delay : delays) rows.push(row_of(delay));
  return file_of(rows);
}

std::vector<Delay> decode_delays(std::string_view text) {
  std::vector<Delay> delays;
  for (const std::vector<Json>& row : rows_in(text, kDelayFields)) delays.push_back(delay_in(row));
  return delays;
}

std::string allowances_path(const std::string& state_dir) { return state_dir + "/allowances.json"; }

std::string encode_allowances(const std::vector<Allowance>& allowances) {
  Json rows = Json::array();
  for (const Allowance& allowance : allowances) {
    Json row = row_of({allowance.job, allowance.uid, allowance.run, allowance.lost});
    row.push(allowance.given.count());
    row.push(allowance.most.count());
    row.push(allowance.may_be_paused);
    row.push(allowance.vo);
    row.push(allowance.account);
    rows.push(row);
  }
  return file_of(rows);
}

std::vector<Allowance> decode_allowances(std::string_view text) {
  std::vector<Allowance> allowances;
  for (const std::vector<Json>& row : rows_in(text, kAllowanceFields)) {
    const Delay delay = delay_in(row);
    allowances.push_back({.job = delay.job,
                          .uid = delay.uid,
                          .run = delay.run,
                          .lost = delay.lost,
                          .given = seconds_in(row[6]),
                          .most = seconds_in(row[7]),
                          .may_be_paused = row[8].is_true(),
                          .vo = row[9].text().value_or(""),
                          .account = row[10].count<std::uint32_t>()});
  }
  return allowances;
}

}  // namespace iogate

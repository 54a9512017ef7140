#include "tools/report/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tools/report/chart.hpp"

namespace iogate::report {
namespace {

constexpr std::size_t kMostAccounts = 12;

template <typename Cell>
std::string row(std::string_view label, const std::vector<Part>& parts, Cell cell) {
  std::string out = fmt::format("<tr><th>{}</th>", label);
  for (const Part& part : parts) out += fmt::format("<td>{}</td>", cell(part));
  return out + "</tr>\n";
}

std::string table(std::string_view title, const std::vector<Part>& parts, const std::string& rows) {
  const std::string head = row(
      title, parts, [](const Part& part) { return fmt::format("Mode {}", name_of(part.mode)); });
  return fmt::format("<div class=\"wide\"><table><thead>{}</thead>\n{}</table></div>\n", head,
                     rows);
}

std::string figure_rows(const std::vector<Part>& parts) {
  std::string rows;
  for (std::size_t i = 0; i < parts.front().figures.size(); ++i) {
    if (std::ranges::none_of(parts,
                             [i](const Part& part) { return part.figures[i].value.has_value(); }))
      continue;
    rows += row(parts.front().figures[i].label, parts, [i](const Part& part) {
      return shown(part.figures[i].value, part.figures[i].unit);
    });
  }
  return rows;
}

/// The accounts with the most starts.
std::string account_rows(const std::vector<Part>& parts) {
  std::map<std::string, double> starts;
  for (const Part& part : parts) {
    for (const VoWait& account : part.accounts) starts[account.name] += account.jobs;
  }
  std::vector<std::pair<std::string, double>> busiest(starts.begin(), starts.end());
  std::ranges::stable_sort(busiest, std::greater(), &std::pair<std::string, double>::second);
  busiest.resize(std::min(busiest.size(), kMostAccounts));
  std::string rows;
  for (const auto& account : busiest) {
    rows += row(escaped(account.first, 40), parts, [&](const Part& part) {
      const auto found = std::ranges::find(part.accounts, account.first, &VoWait::name);
      if (found == part.accounts.end()) return shown(std::nullopt);
      return fmt::format("{}<small>{} started</small>", shown(found->mean, Unit::kSeconds),
                         shown(found->jobs));
    });
  }
  return rows;
}

}  // namespace

std::string comparison_html(const std::vector<Part>& parts) {
  if (parts.empty()) return "";
  const bool only_observes = parts.size() == 1 && parts.front().mode == Mode::kObserve;
  const char* advice =
      "The modes ran at different times, so the figures compare only if the work was alike.";
  if (parts.size() == 1)
    advice = only_observes ? "Observe mode holds nothing. After some time in enforce mode, this "
                             "page sets the two side by side."
                           : "The record has no time in observe mode to compare with.";
  const std::string accounts = account_rows(parts);
  return fmt::format("<h3>Did it help?</h3>\n<p>{}</p>\n<div class=\"charts\">{}{}</div>\n", advice,
                     table("", parts, figure_rows(parts)),
                     accounts.empty() ? "" : table("Mean wait by account", parts, accounts));
}

}  // namespace iogate::report

#include <fmt/format.h>

#include <algorithm>

#include "common/util/table.hpp"
#include "common/util/text.hpp"
#include "tools/audit/audit.hpp"

namespace iogate {
namespace {

struct Column {
  std::string_view title;
  std::string_view key;
  /// How to print a number. Text has none, and is aligned to the left.
  std::string_view format{};
  double unit = 1;
};

constexpr Column kUser{"USER", "user"};
constexpr Column kVo{"VO", "vo"};
constexpr Column kType{"TYPE", "job_type"};
constexpr Column kName{"NAME", "name"};
constexpr Column kUsers{"USERS", "users", "{:.0f}"};
constexpr Column kJobs{"JOBS", "jobs", "{:.0f}"};
constexpr Column kGigabytes{"IO_GB", "io_bytes", "{:.2f}", 1e9};
constexpr Column kCpuHours{"CPU_H", "cpu_seconds", "{:.2f}", 3600};
constexpr Column kDeclared{"DECLARED", "declared", "{:.2f}"};
constexpr Column kMeasured{"MEASURED", "measured", "{:.2f}"};
constexpr Column kPaused{"PAUSED_S", "paused_seconds", "{:.1f}"};
constexpr Column kTags{"TAGS", "tags"};
constexpr Column kStreamHours{"STREAM_H", "stream_seconds", "{:.3f}", 3600};
constexpr Column kRequests{"REQUESTS", "requests", "{:.0f}"};

std::string cell(const Json& row, const Column& column) {
  const Json value = row[column.key];
  if (const std::optional<double> number = value.number()) {
    return fmt::format(fmt::runtime(column.format), *number / column.unit);
  }
  return printable(value.text().value_or("-"));
}

std::string table(std::string_view title, const Json& rows, const std::vector<Column>& columns) {
  const std::vector<Json> items = rows.items();
  if (items.empty()) return {};
  std::vector<TableColumn> laid;
  for (const Column& column : columns) {
    TableColumn& shown =
        laid.emplace_back(TableColumn{!column.format.empty(), {std::string(column.title)}});
    for (const Json& row : items) shown.cells.push_back(cell(row, column));
  }
  return fmt::format("{}\n{}", title, lay_out(laid));
}

}  // namespace

std::string audit_text(const Json& report) {
  std::vector<std::string> tables{
      table("By VO", report["vos"],
            {kVo, kUsers, kJobs, kStreamHours, kRequests, kGigabytes, kCpuHours, kDeclared,
             kMeasured, kTags}),
      table("By class", report["classes"],
            {kVo, kType, kName, kUsers, kJobs, kStreamHours, kDeclared, kMeasured, kTags}),
      table("Top consumers", report["top_consumers"],
            {kUser,
             kVo,
             kType,
             kName,
             kJobs,
             kStreamHours,
             kRequests,
             kGigabytes,
             kCpuHours,
             kDeclared,
             kMeasured,
             {"LEARNED", "learned", "{:.2f}"},
             kPaused}),
      table("Jobs", report["jobs"],
            {{"JOB", "job", "{:.0f}"},
             kUser,
             kName,
             {"CPUS", "cpus", "{:.0f}"},
             {"WALL_S", "wall_seconds", "{:.1f}"},
             {"CPU_S", "cpu_seconds", "{:.1f}"},

             {"IO_MB", "io_bytes", "{:.1f}", 1e6},
             kRequests,
             {"STREAMS", "streams", "{:.2f}"},
             kDeclared,
             kMeasured,
             {"HELD_S", "held_seconds", "{:.1f}"},
             {"WAITED_S", "waited_seconds", "{:.1f}"},
             kPaused})};
  std::erase(tables, "");
  return join(tables, "\n");
}

}  // namespace iogate

#include <fmt/core.h>

#include <algorithm>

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
constexpr Column kEvidence{"EVIDENCE(CPU/BYTES/WAIT)", "evidence"};

std::string cell(const Json& row, const Column& column) {
  const Json value = row[column.key];
  if (const std::optional<double> number = value.number()) {
    return fmt::format(fmt::runtime(column.format), *number / column.unit);
  }
  std::vector<std::string> parts;
  for (const auto& [key, part] : value.members()) parts.push_back(part.text().value_or(""));
  return printable(value.text().value_or(parts.empty() ? "-" : join(parts, "/")));
}

std::string table(std::string_view title, const Json& rows, const std::vector<Column>& columns) {
  const std::vector<Json> items = rows.items();
  if (items.empty()) return {};
  std::vector<std::string> lines(items.size() + 1);
  for (const Column& column : columns) {
    std::vector<std::string> cells{std::string(column.title)};
    for (const Json& row : items) cells.push_back(cell(row, column));
    std::size_t width = 0;
    for (const std::string& text : cells) width = std::max(width, text.size());
    for (std::size_t i = 0; i < lines.size(); ++i) {
      lines[i] += column.format.empty() ? fmt::format("{:<{}}  ", cells[i], width)
                                        : fmt::format("{:>{}}  ", cells[i], width);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return fmt::format("{}\n{}\n", title, join(lines, "\n"));
}

}  // namespace

std::string audit_text(const Json& report) {
  std::vector<std::string> tables{
      table("By VO", report["vos"],
            {kVo, kUsers, kJobs, kGigabytes, kCpuHours, kDeclared, kMeasured, kTags}),
      table("By class", report["classes"],
            {kVo, kType, kName, kUsers, kJobs, kDeclared, kMeasured, kTags, kEvidence}),
      table("Top consumers", report["top_consumers"],
            {kUser,
             kVo,
             kType,
             kName,
             kJobs,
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
             {"WAIT_S", "io_wait_seconds", "{:.1f}"},
             {"IO_MB", "io_bytes", "{:.1f}", 1e6},
             {"SE_MB", "storage_bytes", "{:.1f}", 1e6},
             {"STREAMS", "streams", "{:.2f}"},
             kDeclared,
             kMeasured,
             kPaused,
             kEvidence})};
  std::erase(tables, "");
  return join(tables, "\n");
}

}  // namespace iogate

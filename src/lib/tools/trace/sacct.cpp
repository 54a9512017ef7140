#include "tools/trace/sacct.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>
#include <string>
#include <vector>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::trace {
namespace {

using Cells = std::vector<std::string_view>;

/// sacct quotes nothing, but a spreadsheet that has saved its output with another separator does.
Cells split_cells(std::string_view line, char separator) {
  Cells cells;
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= line.size(); ++i) {
    if (i < line.size() && line[i] == '"' && separator != '|') quoted = !quoted;
    if (i < line.size() && (quoted || line[i] != separator)) continue;
    std::string_view cell = trim(line.substr(start, i - start));
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"') {
      cell = cell.substr(1, cell.size() - 2);
    }
    cells.push_back(cell);
    start = i + 1;
  }
  return cells;
}

std::optional<char> header_separator(std::string_view line) {
  for (const char separator : {'|', '\t', ';', ','}) {
    const Cells cells = split_cells(line, separator);
    const bool known = std::any_of(cells.begin(), cells.end(), [](std::string_view cell) {
      return iequals(cell, "Submit") || iequals(cell, "JobID") || iequals(cell, "JobIDRaw");
    });
    if (known && cells.size() > 1) return separator;
  }
  return std::nullopt;
}

/// A time without an offset is read as if it were UTC: only differences matter.
std::optional<Seconds> read_time(std::string_view cell) {
  if (cell.empty() || iequals(cell, "Unknown") || iequals(cell, "None")) return std::nullopt;
  // A smaller number is not Unix time, but perhaps a spreadsheet's count of days.
  constexpr double kEarliest = 1e8;
  if (const double seconds = parse_number(cell).value_or(0); seconds > kEarliest) {
    return Seconds(seconds);
  }
  const std::string text(cell);
  for (const char* format : {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S"}) {
    std::tm parts{};
    const char* end = strptime(text.c_str(), format, &parts);
    if (end != nullptr && *end == '.') end += 1 + std::strspn(end + 1, "0123456789");
    std::tm zone{};
    if (end != nullptr && *end != '\0') end = strptime(end, " %z", &zone);
    if (end != nullptr && *end == '\0') return Seconds(timegm(&parts) - zone.tm_gmtoff);
  }
  throw Error("'{}' is not a time such as 2025-03-01T14:05:00; unset SLURM_TIME_FORMAT",
              printable(cell));
}

/// [days-][hours:]minutes:seconds
Seconds read_elapsed(std::string_view cell) {
  if (cell.empty() || iequals(cell, "INVALID")) return Seconds(0);
  const auto part = [&](std::string_view text) {
    const std::optional<double> value = parse_number(text);
    if (!value || cell.find(':') == std::string_view::npos) {
      throw Error("'{}' is not an elapsed time such as 1-02:30:00", printable(cell));
    }
    return *value;
  };
  const std::size_t dash = cell.find('-');
  const bool has_days = dash != std::string_view::npos;
  double seconds = 0;
  for (const std::string_view text : split(has_days ? cell.substr(dash + 1) : cell, ':')) {
    seconds = 60 * seconds + part(text);
  }
  return Seconds(seconds + (has_days ? 86400 * part(cell.substr(0, dash)) : 0));
}

/// sacct's suffixes are powers of 1024, for counts of CPUs too.
std::optional<double> read_amount(std::string_view cell) {
  if (cell.empty()) return std::nullopt;
  const std::size_t suffix = std::string_view("KMGTP").find(cell.back());
  const bool plain = suffix == std::string_view::npos;
  const std::optional<double> value = parse_number(cell.substr(0, cell.size() - (plain ? 0 : 1)));
  if (!value) throw Error("'{}' is not a number", printable(cell));
  return plain ? *value : *value * std::pow(1024.0, suffix + 1);
}

/// Empty if the list lacks the key.
std::string_view tres_text(std::string_view cell, std::string_view key) {
  for (const std::string_view item : split(cell, ',')) {
    if (istarts_with(item, key)) return item.substr(key.size());
  }
  return {};
}

std::optional<double> read_tres(std::string_view cell, std::string_view key) {
  return read_amount(tres_text(cell, key));
}

class Table {
 public:
  explicit Table(std::string_view header)
      : separator_(header_separator(header).value_or('|')),
        names_(split_cells(header, separator_)) {
    for (const char* name :
         {"Comment", "SubmitLine", "JobName", "WorkDir", "AdminComment", "SystemComment", "Extra",
          "Constraints", "StdOut", "StdErr", "StdIn", "WCKey"}) {
      if (const Column column = find({name})) free_text_.push_back(*column);
    }
  }

  bool has_needed_columns() const {
    return submit_ && (elapsed_ || raw_elapsed_ || (start_ && end_)) && (cpus_ || tres_);
  }

  enum class Fit { kRow, kNoRow, kOtherShape };

  /// sacct escapes nothing, so a separator in free text makes too many cells. The surplus goes to
  /// the first such column with which the others make sense.
  Fit load(std::string_view line) {
    const Cells cells = cells_ = split_cells(line, separator_);
    if (cells == names_ || std::ranges::all_of(cells, &std::string_view::empty)) return Fit::kNoRow;
    if (cells.size() == names_.size()) return Fit::kRow;
    if (cells.size() < names_.size()) return Fit::kOtherShape;
    for (const std::size_t column : free_text_) {
      cells_ = cells;
      const auto first = cells_.begin() + static_cast<std::ptrdiff_t>(column);
      const auto last = first + std::ssize(cells_) - std::ssize(names_);
      *first = {first->begin(), last->end()};
      cells_.erase(first + 1, last + 1);
      if (failure_of([this] { check(); }).empty()) return Fit::kRow;
    }
    return Fit::kOtherShape;
  }

  /// Throws Error for a cell that makes no sense.
  void check() const {
    if (!is_step()) job();
    bytes();
    cpu_time();
  }

  bool is_step() const { return cell(id_).find('.') != std::string_view::npos; }

  /// The same for a job and its steps.
  std::string_view job_id() const { return cell(id_).substr(0, cell(id_).find('.')); }

  Record job() const {
    const std::optional<Seconds> submit = read_time(cell(submit_));
    if (!submit) throw Error("the job has no Submit time");
    const std::optional<Seconds> start = read_time(cell(start_));
    const std::optional<double> cpus =
        cpus_ ? read_amount(cell(cpus_)) : read_tres(cell(tres_), "cpu=");
    return {.submit = *submit,
            .wait = std::max(start.value_or(*submit) - *submit, Seconds(0)),
            .runtime = runtime(start),
            .cpus = cpus.value_or(0),
            .user = cell(user_),
            .vo = cell(vo_),
            .partition = cell(partition_),
            .comment = cell(comment_)};
  }

  std::optional<double> bytes() const {
    const auto in = tres_in_ ? read_tres(cell(tres_in_), "fs/disk=") : read_amount(cell(read_));
    const auto out = tres_out_ ? read_tres(cell(tres_out_), "fs/disk=") : read_amount(cell(write_));
    if (!in && !out) return std::nullopt;
    return in.value_or(0) + out.value_or(0);
  }

  /// A job's TotalCPU is that of all its steps, so only a step's own TRES is added to it.
  Seconds cpu_time() const {
    if (total_cpu_) return is_step() ? Seconds(0) : read_elapsed(cell(total_cpu_));
    return read_elapsed(tres_text(cell(tres_in_), "cpu="));
  }

 private:
  using Column = std::optional<std::size_t>;

  Column find(std::initializer_list<std::string_view> wanted) const {
    for (const std::string_view name : wanted) {
      for (std::size_t i = 0; i < names_.size(); ++i) {
        if (iequals(names_[i], name)) return i;
      }
    }
    return std::nullopt;
  }

  std::string_view cell(Column column) const { return column ? cells_[*column] : ""; }

  Seconds runtime(std::optional<Seconds> start) const {
    const std::optional<Seconds> end = read_time(cell(end_));
    if ((end_ && !end) || iequals(cell(state_), "RUNNING")) return Seconds(0);
    if (raw_elapsed_) return Seconds(read_amount(cell(raw_elapsed_)).value_or(0));
    if (elapsed_) return read_elapsed(cell(elapsed_));
    return start && end ? *end - *start : Seconds(0);
  }

  char separator_;
  Cells names_;
  Cells cells_;
  Column id_ = find({"JobID", "JobIDRaw"});
  Column submit_ = find({"Submit"});
  Column start_ = find({"Start"});
  Column end_ = find({"End"});
  Column elapsed_ = find({"Elapsed"});
  Column raw_elapsed_ = find({"ElapsedRaw"});
  Column state_ = find({"State"});
  Column cpus_ = find({"AllocCPUS", "NCPUS", "ReqCPUS"});
  Column tres_ = find({"AllocTRES", "ReqTRES"});
  Column user_ = find({"User", "UID"});
  Column vo_ = find({"Account", "Group"});
  Column partition_ = find({"Partition"});
  Column comment_ = find({"Comment"});
  std::vector<std::size_t> free_text_;
  Column total_cpu_ = find({"TotalCPU"});
  Column tres_in_ = find({"TRESUsageInTot"});
  Column tres_out_ = find({"TRESUsageOutTot"});
  Column read_ = find({"MaxDiskRead", "AveDiskRead"});
  Column write_ = find({"MaxDiskWrite", "AveDiskWrite"});
};

}  // namespace

bool is_sacct_header(std::string_view line) { return header_separator(line).has_value(); }

bool has_sacct_columns(std::string_view header) { return Table(header).has_needed_columns(); }

void read_sacct(Lines& lines, const RecordSink& sink) {
  Table table(lines.next().value_or(""));
  if (!table.has_needed_columns())
    throw Error(
        "sacct's output needs the columns Submit, Elapsed (or Start and End) and AllocCPUS");
  std::optional<Record> job;
  std::string job_id;
  std::size_t good = 0;
  std::size_t wrong = 0;
  // The first row that could not be read, and why.
  std::optional<std::pair<Lines, std::string>> flaw;
  while (const std::optional<std::string_view> line = lines.next()) {
    const Table::Fit fit = table.load(*line);
    if (fit == Table::Fit::kNoRow) continue;
    std::string problem = "the row has not the header's number of fields";
    if (fit == Table::Fit::kRow) problem = failure_of([&] { table.check(); });
    if (!problem.empty()) {
      if (!flaw || (fit == Table::Fit::kRow && wrong == 0)) flaw = {lines, problem};
      wrong += fit == Table::Fit::kRow ? 1 : 0;
      sink({});
      continue;
    }
    ++good;
    if (!table.is_step()) {
      if (job) sink(*job);
      job = table.job();
      job_id = table.job_id();
    }
    const std::optional<double> bytes = table.bytes();
    if (!job || table.job_id() != job_id) continue;
    if (bytes) job->bytes = job->bytes.value_or(0) + *bytes;
    job->cpu_time += table.cpu_time();
  }
  if (job) sink(*job);
  // Free text can hold whole scripts, so any number of lines may have another shape. But if most
  // rows of the right shape make no sense, the file is at fault.
  if (!flaw || good > wrong) return;
  lines = flaw->first;
  throw Error("{}", flaw->second);
}

}  // namespace iogate::trace

#include "tools/trace/swf.hpp"

#include <algorithm>
#include <array>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::trace {
namespace {

enum Field : std::size_t {
  kJob = 0,
  kSubmit = 1,
  kWait = 2,
  kRuntime = 3,
  kCpus = 4,
  kRequestedCpus = 7,
  kStatus = 10,
  kUser = 11,
  kGroup = 12,
  kPartition = 15,
  kFieldCount = 18,
};

struct Fields {
  std::array<std::string_view, kFieldCount> text;
  std::size_t count = 0;

  explicit Fields(std::string_view line) {
    // A comma is a separator only if nothing else is, as it could be a decimal mark.
    const char comma = line.find_first_of("\t;") == std::string_view::npos &&
                               std::count(line.begin(), line.end(), ',') >= 17
                           ? ','
                           : ' ';
    const auto separates = [comma](char c) { return c <= ' ' || c == ';' || c == comma; };
    const auto* at = std::find_if_not(line.begin(), line.end(), separates);
    while (at != line.end()) {
      const auto* end = std::find_if(at, line.end(), separates);
      if (count < kFieldCount) text.at(count) = {at, end};
      ++count;
      at = std::find_if_not(end, line.end(), separates);
    }
  }

  double number(Field field) const {
    const std::optional<double> value = parse_number(text.at(field));
    if (!value) throw Error("field {} is '{}', not a number", field + 1, printable(text.at(field)));
    return *value;
  }
};

bool is_comment(std::string_view line) {
  return trim(line).front() == ';' || trim(line).front() == '#';
}

}  // namespace

bool is_swf_record(std::string_view line) {
  const Fields fields(line);
  return !is_comment(line) && fields.count > kCpus && parse_number(fields.text[kJob]) &&
         parse_number(fields.text[kSubmit]);
}

void read_swf(Lines& lines, const RecordSink& sink) {
  while (const std::optional<std::string_view> line = lines.next()) {
    if (is_comment(*line)) continue;
    const Fields fields(*line);
    if (fields.count == 0) continue;
    if (fields.count < kFieldCount) {
      throw Error("a job in the Standard Workload Format has 18 fields, not {}", fields.count);
    }
    // These statuses mark the parts of a job that has a line of its own as a whole.
    const double status = fields.number(kStatus);
    if (status >= 2 && status <= 4) continue;
    const double submit = fields.number(kSubmit);
    const double cpus = fields.number(kCpus);
    sink({.submit = Seconds(submit),
          .wait = Seconds(std::max(fields.number(kWait), 0.0)),
          .runtime = Seconds(submit < 0 ? 0 : fields.number(kRuntime)),
          .cpus = cpus > 0 ? cpus : fields.number(kRequestedCpus),
          .user = fields.text[kUser],
          .vo = fields.text[kGroup] == "-1" ? "" : fields.text[kGroup],
          .partition = fields.text[kPartition]});
  }
}

}  // namespace iogate::trace

#include "tools/trace/reader.hpp"

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"
#include "tools/trace/sacct.hpp"
#include "tools/trace/swf.hpp"

namespace iogate::trace {
namespace {

/// The whole text is kept in memory, since the records point into it.
constexpr std::size_t kMostBytes = std::size_t{512} << 20;

}  // namespace

Format read_records(std::string_view text, const std::string& name, const RecordSink& sink) {
  Lines lines(without_bom(text));
  for (Lines ahead = lines; const std::optional<std::string_view> line = ahead.next();
       lines = ahead) {
    const bool swf = is_swf_record(*line);
    if (!swf && (line->starts_with(';') || !is_sacct_header(*line))) continue;
    // The Standard Workload Format has no header, but people add one.
    if (!swf && !has_sacct_columns(*line) && is_swf_record(Lines(ahead).next().value_or(";")))
      continue;
    try {
      (swf ? read_swf : read_sacct)(lines, sink);
    } catch (const Error& error) {
      throw Error("{}:{}: {}", name, lines.number(), error.what());
    }
    return swf ? Format::kSwf : Format::kSacct;
  }
  throw Error(
      "{} is neither in the Standard Workload Format nor the output of sacct --parsable2 with its "
      "header, as UTF-8 text",
      name);
}

std::string load_text(const std::string& path) {
  std::string text = read_file(path, kMostBytes);
  if (text.starts_with("\x1f\x8b")) {
    // The last four bytes give the size, modulo 4 GiB.
    std::size_t size = 0;
    for (std::size_t i = 1; i <= 4 && i <= text.size(); ++i)
      size = size << 8 | static_cast<unsigned char>(text[text.size() - i]);
    if (size > kMostBytes)
      throw Error("{} is cut short, or unpacks to more than the limit of {} bytes", path,
                  kMostBytes);
    ProcessResult gzip =
        run_process({"gzip", "-dc"}, {.input = std::move(text), .output_limit = kMostBytes});
    if (gzip.status != 0) throw Error("cannot decompress {}: {}", path, printable(trim(gzip.err)));
    text = std::move(gzip.out);
  }
  return text;
}

}  // namespace iogate::trace

#include "monitor/publish/history.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
constexpr std::string_view kFormat = "iogate-history";
constexpr const char* kNewerFile = "/history.jsonl";
constexpr const char* kOlderFile = "/history.1.jsonl";
/// A file is read into memory whole. This is far above the default HistorySize.
constexpr std::size_t kFileLimit = std::size_t{2} << 30;

std::string header() {
  return Json::object({{"format", kFormat}, {"version", kVersion}}).dump() + '\n';
}

std::optional<Json> try_parse(std::string_view line) {
  try {
    return Json::parse(line);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void read_records(const std::string& file, std::vector<Status>& records,
                  const std::function<void(double)>& progress) {
  const std::string text = read_file(file, kFileLimit);
  bool has_header = false;
  for (const std::string_view line : split(text, '\n')) {
    progress(static_cast<double>(line.data() - text.data()) / static_cast<double>(text.size() + 1));
    // Files that were joined have a header in the middle too.
    const bool is_header = line.find(kFormat) != std::string_view::npos &&
                           try_parse(line).value_or(Json())["format"].text() == kFormat;
    try {
      if (is_header) {
        parse_versioned(line, kVersion);
        has_header = true;
      } else {
        records.push_back(decode_status(line));
      }
    } catch (const Error& error) {
      if (is_header) throw Error("{}: {}", file, error.what());
    }
  }
  if (!has_header && records.empty() && !trim(text).empty()) {
    throw Error("{} is not a history file of iogate monitor", file);
  }
}

/// The size of the file, which is made if it is missing.
off_t open_log(Descriptor& file, const std::string& path) {
  file.reset(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644));
  if (file.get() < 0) throw Error("cannot write {}: {}", path, errno_text());
  return lseek(file.get(), 0, SEEK_END);
}

}  // namespace

bool has_gate(const Status& record) { return record.sweeps > 0 || record.problem.empty(); }

double Growth::add(double value) {
  const double before = std::exchange(last, value).value_or(value);
  const double growth = value >= before ? value - before : value;
  total += growth;
  return growth;
}

std::vector<Status> read_history(const std::string& path,
                                 const std::function<void(double)>& progress) {
  std::vector<std::string> files{path};
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
    files = {path + kOlderFile, path + kNewerFile};
    std::erase_if(files, [](const std::string& file) { return access(file.c_str(), F_OK) != 0; });
    if (files.empty()) throw Error("{} holds no history; iogate monitor records it", path);
  }
  std::vector<Status> records;
  for (std::size_t i = 0; i < files.size(); ++i) {
    read_records(files[i], records, [&](double done) {
      if (progress) progress((static_cast<double>(i) + done) / static_cast<double>(files.size()));
    });
  }
  return records;
}

std::vector<Status> read_latest_history(const std::string& state_dir, std::size_t bytes) {
  std::string text;
  for (const char* name : {kNewerFile, kOlderFile}) {
    const Descriptor file(
        open((state_dir + name).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    const off_t size = std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0);
    const off_t wanted = std::min(size, static_cast<off_t>(bytes - text.size()));
    text.insert(0, read_at(file, size - wanted, static_cast<std::size_t>(wanted)));
  }
  std::vector<Status> records;
  for (const std::string_view line : split(text, '\n')) {
    // The first line is cut, and a header has no resources.
    failure_of([&] {
      if (Status record = decode_status(line); !record.resources.empty())
        records.push_back(std::move(record));
    });
  }
  return records;
}

void append_history(const std::string& state_dir, const Status& status, std::size_t size_limit) {
  const std::string path = state_dir + kNewerFile;
  const std::string first_line = header();
  std::string text = to_json(status).dump() + '\n';
  Descriptor file;
  off_t size = open_log(file, path);
  if (size > 0 && (static_cast<std::size_t>(size) + text.size() > size_limit / 2 ||
                   read_at(file, 0, first_line.size()) != first_line)) {
    if (rename(path.c_str(), (state_dir + kOlderFile).c_str()) != 0) {
      throw Error("cannot rotate {}: {}", path, errno_text());
    }
    size = open_log(file, path);
  }
  if (size == 0) {
    text.insert(0, first_line);
  } else if (read_at(file, size - 1, 1) != "\n") {
    text.insert(0, "\n");
  }
  // A short write sets no errno.
  errno = ENOSPC;
  if (write(file.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size())) return;
  const std::string cause = errno_text();
  const bool undone = ftruncate(file.get(), size) == 0;
  throw Error("cannot write {}: {}{}", path, cause, undone ? "" : "; its last line is torn");
}

}  // namespace iogate

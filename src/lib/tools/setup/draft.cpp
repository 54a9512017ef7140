// Reads the files of a draft, shows its changes and writes them.

#include "tools/setup/draft.hpp"

#include <glob.h>
#include <sys/acl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <memory>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/process.hpp"

namespace iogate::setup {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20;

std::optional<std::string> content_of(const std::string& path) {
  const std::optional<FileStamp> stamp = stamp_of(path);
  if (!stamp) throw Error("cannot read {}: {}", path, errno_text());
  if (*stamp == FileStamp{}) return std::nullopt;
  if (!stamp->is_regular) throw Error("{} is not a regular file", path);
  return read_file(path, kMaxFileBytes);
}

/// Without the tab, patch takes a space for the end of the name.
std::string diff_label(const std::string& path) {
  return path.find(' ') == std::string::npos ? path : path + '\t';
}

std::string diff_of(const Draft::File& file) {
  const std::string old_path = file.before ? file.path : "/dev/null";
  const std::string new_path = file.after ? file.path : "/dev/null";
  const std::vector<std::string> command{"diff",
                                         "-u",
                                         "--text",
                                         "--label=" + diff_label(old_path),
                                         "--label=" + diff_label(new_path),
                                         old_path,
                                         "-"};
  const ProcessResult result = run_process(command, {.input = file.after.value_or("")});
  if (result.status > 1) throw Error("{}", describe_failure(command, result));
  return result.out;
}

bool copy_acl(const std::string& from, int to) {
  const std::unique_ptr<std::remove_pointer_t<acl_t>, int (*)(void*)> acl(
      acl_get_file(from.c_str(), ACL_TYPE_ACCESS), acl_free);
  return !acl || acl_set_fd(to, acl.get()) == 0;
}

void write(const Draft::File& file, const std::optional<std::string>& content) {
  constexpr bool kDurable = true;
  if (!content) {
    if (unlink(file.path.c_str()) != 0)
      throw Error("cannot remove {}: {}", file.path, errno_text());
    return;
  }
  struct stat old {};
  if (stat(file.path.c_str(), &old) != 0)
    return replace_file(file.path, *content, file.mode, kDurable);
  const auto keep_access = [&](int fd, const std::string& /*temporary*/) {
    return fchown(fd, old.st_uid, old.st_gid) == 0 && copy_acl(file.path, fd) &&
           fchmod(fd, old.st_mode & ALLPERMS) == 0;
  };
  replace_file(file.path, *content, keep_access, kDurable);
}

/// Returns the end of a sentence that says how it went.
std::string put_back(const std::vector<Draft::File>& written) {
  std::string problems;
  for (const Draft::File& file : written) {
    const std::string problem = failure_of([&] { write(file, file.before); });
    if (!problem.empty()) problems += fmt::format("; {} stays changed: {}", file.path, problem);
  }
  return problems.empty() ? "; no file was changed" : problems;
}

/// Makes Ctrl-C and the like wait while it lives.
class SignalDelay {
 public:
  SignalDelay() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual_);
  }
  SignalDelay(const SignalDelay&) = delete;
  SignalDelay& operator=(const SignalDelay&) = delete;
  ~SignalDelay() { pthread_sigmask(SIG_SETMASK, &usual_, nullptr); }

 private:
  sigset_t usual_{};
};

}  // namespace

std::string real_path(const std::string& path) {
  // This throws on a loop of links, and stops at a link to a file that is not there yet.
  const fs::path real = fs::weakly_canonical(fs::absolute(path));
  return fs::is_symlink(real) ? real_path(real.parent_path() / fs::read_symlink(real))
                              : real.string();
}

std::vector<std::string> matching_paths(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

Draft::File& Draft::file(const std::string& path) {
  const std::string real = real_path(path);
  for (File& known : files_) {
    if (known.path == real) return known;
  }
  const std::optional<std::string> content = content_of(real);
  files_.push_back({.path = real, .before = content, .after = content});
  return files_.back();
}

std::vector<Line> Draft::lines(const std::string& path) {
  return split_lines(file(path).after.value_or(""));
}

void Draft::set_lines(const std::string& path, const std::vector<Line>& lines) {
  file(path).after = join_lines(lines);
}

std::vector<Draft::File> Draft::changes() const {
  std::vector<File> changed;
  for (const File& file : files_) {
    if (file.before != file.after) changed.push_back(file);
  }
  return changed;
}

std::string Draft::diff() const {
  std::string text;
  for (const File& file : changes()) text += diff_of(file);
  return text;
}

void Draft::commit() const {
  const SignalDelay delay;
  std::vector<File> files = changes();
  // Removals come last, because a removed file would not get its owner and mode back.
  std::stable_partition(files.begin(), files.end(),
                        [](const File& file) { return file.after.has_value(); });
  std::vector<File> written;
  try {
    for (const File& file : files) {
      if (content_of(file.path) != file.before)
        throw Error("something else has changed {} just now", file.path);
      write(file, file.after);
      written.push_back(file);
    }
  } catch (const Error& error) {
    throw Error("{}{}", error.what(), put_back(written));
  }
}

}  // namespace iogate::setup

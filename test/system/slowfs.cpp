// usage: slowfs STORE FOLDER DATA_MS METADATA_MS [cache]
// A file server that counts what it serves. It shows the files of STORE in FOLDER. Each read or
// write takes DATA_MS, and any other request METADATA_MS. A read fails if it is interrupted.
//
// Either time may be MS,KNEE,COLLAPSE,OTHERS. That server then serves KNEE requests at full speed,
// and shares that speed among more. Each further KNEE requests add COLLAPSE to the factor by which
// it serves less. Other clients keep OTHERS requests open. A file that ends in ".slow" takes four
// times as long.
//
// The kernel may cache no name or attribute, and data only with "cache". FOLDER/.counts is a JSON
// object that has the totals for each name at the top of STORE, with all that lies below it.

#define FUSE_USE_VERSION 312
#include <dirent.h>
#include <fcntl.h>
#include <fuse3/fuse_lowlevel.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Seconds = std::chrono::duration<double>;

/// How long a server takes for a request. Data and metadata each have one.
struct Service {
  double milliseconds = 0;
  double knee = 1e9;
  double collapse = 0;
  double others = 0;
  std::atomic<int> open = 0;

  void configure(const char* text) {
    std::istringstream figures(text);
    char comma = 0;
    figures >> milliseconds >> comma >> knee >> comma >> collapse >> comma >> others;
  }

  void serve(double size) {
    const double crowding = std::max((++open + others) / knee, 1.0);
    std::this_thread::sleep_for(
        Seconds(size * milliseconds / 1000 * crowding * (1 + collapse * (crowding - 1))));
    --open;
  }
};

Service data_service;
Service metadata_service;
bool may_cache = false;

const std::string kCountsPath = "./.counts";
constexpr fuse_ino_t kCountsNode = 2;

/// It guards the three below.
std::mutex mutex;
/// Paths relative to STORE, which is the working folder. A node's number is its index.
std::vector<std::string> paths{"", ".", kCountsPath};
std::map<std::string, fuse_ino_t> nodes{{kCountsPath, kCountsNode}};
std::map<std::string, std::map<std::string, double>> counts;

std::string path_of(fuse_ino_t node) {
  const std::lock_guard lock(mutex);
  return paths.at(node);
}

std::string path_of(fuse_ino_t folder, const char* name) { return path_of(folder) + '/' + name; }

fuse_ino_t node_of(const std::string& path) {
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = nodes.emplace(path, paths.size());
  if (is_new) paths.push_back(path);
  return entry->second;
}

void count(const std::string& path, const char* figure, double amount) {
  const std::string top = path == "." ? path : path.substr(2, path.find('/', 2) - 2);
  const std::lock_guard lock(mutex);
  counts[top][figure] += amount;
}

std::string counts_as_json() {
  const std::lock_guard lock(mutex);
  std::ostringstream json;
  json.precision(15);
  for (auto& [top, figures] : counts) {
    json << (json.tellp() == 0 ? "{\"" : ", \"") << top << "\": ";
    char separator = '{';
    for (const char* figure : {"read_bytes", "written_bytes", "requests", "stream_seconds",
                               "metadata_requests", "metadata_seconds", "interrupted"}) {
      json << separator << '"' << figure << "\": " << figures[figure];
      separator = ',';
    }
    json << '}';
  }
  return counts.empty() ? "{}\n" : json.str() + "}\n";
}

/// Takes the service's time over one request, and counts it. Returns the path.
std::string serve(Service& service, std::string path) {
  if (path == kCountsPath) return path;
  const auto began = std::chrono::steady_clock::now();
  service.serve(path.ends_with(".slow") ? 4 : 1);
  const double taken = Seconds(std::chrono::steady_clock::now() - began).count();
  count(path, "requests", 1);
  count(path, "stream_seconds", taken);
  if (&service == &metadata_service) {
    count(path, "metadata_requests", 1);
    count(path, "metadata_seconds", taken);
  }
  return path;
}

/// Answers with errno, and returns true, if `result` is that of a call that has failed.
bool fails(fuse_req_t request, long result) {
  if (result < 0) fuse_reply_err(request, errno);
  return result < 0;
}

int describe(const std::string& path, struct stat& attributes) {
  if (path != kCountsPath) return lstat(path.c_str(), &attributes);
  attributes.st_mode = S_IFREG | 0444;
  return 0;
}

void reply_entry(fuse_req_t request, const std::string& path, fuse_file_info* created = nullptr) {
  fuse_entry_param entry{};
  if (fails(request, describe(path, entry.attr))) return;
  entry.ino = node_of(path);
  if (created != nullptr) {
    fuse_reply_create(request, &entry, created);
  } else {
    fuse_reply_entry(request, &entry);
  }
}

void reply_attributes(fuse_req_t request, const std::string& path) {
  struct stat attributes {};
  if (!fails(request, describe(path, attributes))) fuse_reply_attr(request, &attributes, 0);
}

int open_in_store(const std::string& path, fuse_file_info& file, mode_t mode = 0) {
  file.direct_io = !may_cache || path == kCountsPath;
  file.keep_cache = may_cache;
  const int fd =
      open(path == kCountsPath ? "/dev/null" : path.c_str(), file.flags & ~O_DIRECT, mode);
  file.fh = fd;
  return fd;
}

void read_file(fuse_req_t request, fuse_ino_t node, size_t size, off_t at, fuse_file_info* file) {
  if (node == kCountsNode) {
    const std::string json = at == 0 ? counts_as_json().substr(0, size) : "";
    fuse_reply_buf(request, json.data(), json.size());
    return;
  }
  const std::string path = serve(data_service, path_of(node));
  if (fuse_req_interrupted(request) != 0) {
    count(path, "interrupted", 1);
    fuse_reply_err(request, EINTR);
    return;
  }
  thread_local std::vector<char> bytes;
  bytes.resize(size);
  const ssize_t got = pread(static_cast<int>(file->fh), bytes.data(), size, at);
  if (fails(request, got)) return;
  count(path, "read_bytes", static_cast<double>(got));
  fuse_reply_buf(request, bytes.data(), got);
}

void write_file(fuse_req_t request, fuse_ino_t node, const char* bytes, size_t size, off_t at,
                fuse_file_info* file) {
  const std::string path = serve(data_service, path_of(node));
  const ssize_t put = pwrite(static_cast<int>(file->fh), bytes, size, at);
  if (fails(request, put)) return;
  count(path, "written_bytes", static_cast<double>(put));
  fuse_reply_write(request, put);
}

void read_folder(fuse_req_t request, fuse_ino_t node, size_t size, off_t at,
                 fuse_file_info* folder) {
  serve(metadata_service, path_of(node));
  std::vector<char> listed(size);
  const ssize_t got = [&, fd = static_cast<int>(folder->fh)] {
    lseek(fd, at, SEEK_SET);
    return getdents64(fd, listed.data(), size);
  }();
  std::vector<char> answer(size);
  size_t used = 0;
  for (ssize_t next = 0; next < got;) {
    const auto* entry = reinterpret_cast<const dirent64*>(&listed[next]);
    struct stat attributes {};
    attributes.st_ino = entry->d_ino;
    attributes.st_mode = DTTOIF(entry->d_type);
    const size_t needed = fuse_add_direntry(request, answer.data() + used, size - used,
                                            entry->d_name, &attributes, entry->d_off);
    if (needed > size - used) break;
    used += needed;
    next += entry->d_reclen;
  }
  fuse_reply_buf(request, answer.data(), used);
}

fuse_lowlevel_ops operations() {
  using Request = fuse_req_t;
  using Node = fuse_ino_t;
  fuse_lowlevel_ops all{};
  all.init = [](void*, fuse_conn_info* connection) {
    // Or each read from the cache would ask for the file's attributes.
    connection->want &= ~FUSE_CAP_AUTO_INVAL_DATA;
    // Read-ahead would keep two requests open for one reader, whose waits iogate counts as one.
    connection->want &= ~FUSE_CAP_ASYNC_READ;
  };
  all.lookup = [](Request request, Node folder, const char* name) {
    reply_entry(request, serve(metadata_service, path_of(folder, name)));
  };
  all.getattr = [](Request request, Node node, fuse_file_info*) {
    reply_attributes(request, serve(metadata_service, path_of(node)));
  };
  all.setattr = [](Request request, Node node, struct stat* wanted, int which, fuse_file_info*) {
    const std::string path = serve(metadata_service, path_of(node));
    const bool resizes = (which & FUSE_SET_ATTR_SIZE) != 0;
    if (!resizes || !fails(request, truncate(path.c_str(), wanted->st_size)))
      reply_attributes(request, path);
  };
  all.readlink = [](Request request, Node node) {
    std::array<char, PATH_MAX> target{};
    const std::string path = serve(metadata_service, path_of(node));
    if (!fails(request, readlink(path.c_str(), target.data(), target.size() - 1)))
      fuse_reply_readlink(request, target.data());
  };
  all.mkdir = [](Request request, Node folder, const char* name, mode_t mode) {
    const std::string path = serve(metadata_service, path_of(folder, name));
    if (!fails(request, mkdir(path.c_str(), mode))) reply_entry(request, path);
  };
  all.unlink = all.rmdir = [](Request request, Node folder, const char* name) {
    if (!fails(request, remove(serve(metadata_service, path_of(folder, name)).c_str())))
      fuse_reply_err(request, 0);
  };
  all.create = [](Request request, Node in, const char* name, mode_t mode, fuse_file_info* file) {
    const std::string path = serve(metadata_service, path_of(in, name));
    if (!fails(request, open_in_store(path, *file, mode))) reply_entry(request, path, file);
  };
  all.open = [](Request request, Node node, fuse_file_info* file) {
    if (!fails(request, open_in_store(serve(metadata_service, path_of(node)), *file)))
      fuse_reply_open(request, file);
  };
  all.opendir = all.open;
  all.flush = [](Request request, Node node, fuse_file_info*) {
    serve(metadata_service, path_of(node));
    fuse_reply_err(request, 0);
  };
  all.release = all.releasedir = [](Request request, Node node, fuse_file_info* file) {
    serve(metadata_service, path_of(node));
    close(static_cast<int>(file->fh));
    fuse_reply_err(request, 0);
  };
  all.read = read_file;
  all.write = write_file;
  all.readdir = read_folder;
  return all;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 5) return 2;
  data_service.configure(argv[3]);
  metadata_service.configure(argv[4]);
  may_cache = argc > 5;
  std::string options = "-oallow_other,subtype=slowfs";
  std::array words{argv[0], options.data()};
  fuse_args arguments{words.size(), words.data(), 0};
  const fuse_lowlevel_ops all = operations();
  fuse_session* session = fuse_session_new(&arguments, &all, sizeof all, nullptr);
  if (session == nullptr || fuse_session_mount(session, argv[2]) != 0 || chdir(argv[1]) != 0)
    return 1;
  umask(0);
  fuse_loop_config* loop = fuse_loop_cfg_create();
  fuse_loop_cfg_set_max_threads(loop, 128);
  return fuse_session_loop_mt(session, loop) == 0 ? 0 : 1;
}

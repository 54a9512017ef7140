// usage: slowfs FOLDER
// A file system that has collapsed. Any name in it is an endless file, whose reads take 40 ms and
// fail if they are interrupted. For each read it prints the file's name, or "interrupted".

#define FUSE_USE_VERSION 31
#include <fuse3/fuse.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

namespace {

int get_attributes(const char* path, struct stat* attributes, fuse_file_info* /*file*/) {
  attributes->st_mode = (path[1] == '\0' ? S_IFDIR : S_IFREG) | 0555;
  attributes->st_size = off_t{1} << 40;
  return 0;
}

int open_file(const char* /*path*/, fuse_file_info* file) {
  file->direct_io = 1;
  return 0;
}

int read_file(const char* path, char* bytes, size_t size, off_t /*at*/, fuse_file_info* /*file*/) {
  std::this_thread::sleep_for(std::chrono::milliseconds(40));
  const bool is_interrupted = fuse_interrupted() != 0;
  std::puts(is_interrupted ? "interrupted" : path + 1);
  (void)std::fflush(stdout);
  if (is_interrupted) return -EINTR;
  std::fill_n(bytes, size, '\0');
  return static_cast<int>(size);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  fuse_operations operations{};
  operations.getattr = get_attributes;
  operations.open = open_file;
  operations.read = read_file;
  std::string foreground = "-f";
  std::string options = "-oallow_other,max_threads=64";
  std::array arguments{argv[0], argv[1], foreground.data(), options.data()};
  return fuse_main(arguments.size(), arguments.data(), &operations, nullptr);
}

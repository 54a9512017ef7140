// usage: workloads pread|map|jump|aio|lock FILE
// Reads a large file until it is killed, in ways that move no file position: with pread() in four
// threads, through a mapping in order or at random, or with asynchronous direct IO. "lock"
// reads a small one once, and keeps it in the page cache.

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>

namespace {

constexpr off_t kBlock = 64 << 10;

[[noreturn]] void read_blocks(int file, off_t first) {
  std::array<char, kBlock> block{};
  for (off_t at = first; pread(file, block.data(), kBlock, at) == kBlock;) at += kBlock;
  std::_Exit(1);
}

/// Touches a byte at every `stride`, around and around the file.
int touch_pages(int file, off_t stride) {
  const off_t size = lseek(file, 0, SEEK_END);
  const void* pages = mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
  if (pages == MAP_FAILED) return 1;
  for (off_t at = 0;; at = (at + stride) % size) (void)static_cast<const volatile char*>(pages)[at];
}

int lock_pages(int file) {
  const off_t size = lseek(file, 0, SEEK_END);
  if (mlock(mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0), size) != 0) return 1;
  std::cout << "locked\n" << std::flush;
  return pause();
}

int read_asynchronously(int file) {
  alignas(4096) static std::array<char, kBlock> block;
  aio_context_t context = 0;
  if (syscall(SYS_io_setup, 1, &context) != 0) return 1;
  for (iocb request{};; request.aio_offset += kBlock) {
    request.aio_fildes = file;
    request.aio_buf = reinterpret_cast<std::uintptr_t>(block.data());
    request.aio_nbytes = kBlock;
    iocb* requests = &request;
    io_event done{};
    if (syscall(SYS_io_submit, context, 1, &requests) != 1) return 1;
    if (syscall(SYS_io_getevents, context, 1, 1, &done, nullptr) != 1) return 1;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view way = argv[1];
  const int file = open(argv[2], way == "aio" ? O_RDONLY | O_DIRECT : O_RDONLY);
  if (file < 0) return 1;
  if (way == "aio") return read_asynchronously(file);
  if (way == "lock") return lock_pages(file);
  if (way == "map") return touch_pages(file, 4096);
  if (way == "jump") return touch_pages(file, 1'234'567'891);
  for (off_t worker = 1; worker < 4; ++worker)
    std::thread(read_blocks, file, worker << 30).detach();
  read_blocks(file, 0);
}

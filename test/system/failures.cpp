// Preloaded into slurmctld. Each function fails while the folder $FAILURES_IN has a file for it.

#include <dlfcn.h>
#include <pthread.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace {

bool fails(const char* what, const char* on_thread) {
  std::array<char, 16> thread{};
  pthread_getname_np(pthread_self(), thread.data(), thread.size());
  if (std::strcmp(thread.data(), on_thread) != 0) return false;
  std::array<char, PATH_MAX> path{};
  (void)std::snprintf(path.data(), path.size(), "%s/%s", secure_getenv("FAILURES_IN"), what);
  return access(path.data(), F_OK) == 0;
}

}  // namespace

void* operator new(std::size_t size) {
  if (fails("allocation", "iogate-sweep")) throw std::bad_alloc();
  return std::malloc(size);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getpwnam_r(const char* name, passwd* entry, char* buffer, std::size_t size,
                          passwd** found) {
  static auto* const next = reinterpret_cast<decltype(getpwnam_r)*>(dlsym(RTLD_NEXT, "getpwnam_r"));
  *found = nullptr;
  return fails("lookup", "iogate-config") ? EIO : next(name, entry, buffer, size, found);
}

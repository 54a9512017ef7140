#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>

#include "plugin/ctld/hooks.hpp"

namespace iogate::ctld {

/// A full disk or an interrupted copy leaves such a file. dlopen() maps the missing part too, and
/// the first access to it ends the process with SIGBUS.
static inline bool is_cut_short(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  struct stat facts {};
  ElfW(Ehdr) header{};
  bool is_short = false;
  if (fstat(file, &facts) == 0 && pread(file, &header, sizeof header, 0) == sizeof header) {
    for (std::size_t i = 0; i < header.e_phnum && !is_short; ++i) {
      ElfW(Phdr) segment{};
      const auto at = static_cast<off_t>(header.e_phoff + i * sizeof segment);
      is_short = pread(file, &segment, sizeof segment, at) != sizeof segment ||
                 segment.p_offset + segment.p_filesz > static_cast<std::uint64_t>(facts.st_size);
    }
  }
  close(file);
  return is_short;
}

/// Loads the gate's library from `folder`, relative to the calling plugin's own. It stays loaded,
/// because its threads outlive the plugins. Returns null, and logs why, on failure.
static inline const Hooks* load_hooks(const char* folder) {
  Dl_info self{};
  const char* slash = dladdr(kBuildStamp, &self) != 0 ? std::strrchr(self.dli_fname, '/') : nullptr;
  if (slash == nullptr) return nullptr;
  std::array<char, PATH_MAX> path{};
  (void)std::snprintf(path.data(), path.size(), "%.*s/%s/libiogate-gate.so",
                      static_cast<int>(slash - self.dli_fname), self.dli_fname, folder);
  if (is_cut_short(path.data())) {
    error("iogate: the gate is open: %s is damaged or cut short", path.data());
    return nullptr;
  }
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_NODELETE);
  void* hooks = library != nullptr ? dlsym(library, "iogate_hooks") : nullptr;
  if (hooks == nullptr) error("iogate: the gate is open: %s", dlerror());
  return static_cast<const Hooks*>(hooks);
}

}  // namespace iogate::ctld

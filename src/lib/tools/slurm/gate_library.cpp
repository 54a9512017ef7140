#include "tools/slurm/gate_library.hpp"

#include <link.h>
#include <sys/resource.h>
#include <unistd.h>

#include <grp.h>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/process.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

std::optional<std::string> find_slurmctld() {
  const char* path = secure_getenv("PATH");
  const std::string folders =
      fmt::format("{}:/usr/local/sbin:/usr/sbin", path != nullptr ? path : "");
  for (const std::string_view folder : split(folders, ':')) {
    const std::string program = fmt::format("{}/slurmctld", folder);
    if (folder.starts_with('/') && access(program.c_str(), X_OK) == 0) return program;
  }
  return std::nullopt;
}

/// The library refers to slurmctld's own symbols, so no other program can load it. With -V,
/// slurmctld ends as it reads its arguments, before it looks at any state or pid file.
[[noreturn]] void exec_with_library(const std::string& slurmctld,
                                    const std::filesystem::path& library) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // LD_PRELOAD cannot hold a path with a space, so the library is named from its own folder.
  if (access(library.c_str(), R_OK) != 0 || chdir(library.parent_path().c_str()) != 0)
    throw Error("SlurmUser cannot read it: {}", errno_text());
  setenv("LD_PRELOAD", ("./" + library.filename().string()).c_str(), 1);
  setenv("LD_BIND_NOW", "1", 1);
  setenv("SLURM_CONF", "/dev/stdin", 1);
  execl(slurmctld.c_str(), slurmctld.c_str(), "-V", nullptr);
  throw Error("cannot run {}: {}", slurmctld, errno_text());
}

void become(const UnixUser& user) {
  const std::vector<gid_t> groups = user.groups();
  if (setgroups(groups.size(), groups.data()) == 0 && setgid(user.gid) == 0 &&
      setuid(user.uid) == 0)
    return;
  throw Error("cannot become {}: {}", user.name, errno_text());
}

void load(const std::string& slurmctld, const std::string& path,
          const std::optional<UnixUser>& user) {
  const auto run = [&]() -> std::string {
    if (user && geteuid() == 0) become(*user);
    exec_with_library(slurmctld, path);
  };
  // Some releases read a configuration before they look at -V.
  const ProcessResult result =
      run_forked("slurmctld -V", run,
                 {.input = "ClusterName=c\nSlurmctldHost=localhost\n", .deadline = Seconds(20)});
  if (result.status > 128) throw Error("it crashes slurmctld: {}", strsignal(result.status - 128));
  // The loader goes on without a file that it refuses, and only says so.
  if (result.status == 0 && result.err.find("cannot be preloaded") == std::string::npos) return;
  if (trim(result.err).empty()) throw Error("slurmctld -V exited with status {}", result.status);
  throw Error("{}", printable(split(trim(result.err), '\n').front(), 400));
}

/// Every offset comes from a file that may be damaged.
template <typename Record>
Record record_at(std::string_view file, std::size_t table, std::size_t index = 0) {
  if (table > file.size() || index >= (file.size() - table) / sizeof(Record))
    throw Error("the file is cut short");
  Record record{};
  std::memcpy(&record, file.data() + table + index * sizeof(Record), sizeof(Record));
  return record;
}

/// Preloading looks up no symbol, so this reads the table that dlsym would.
bool exports(std::string_view file, std::string_view name) {
  if (!file.starts_with(ELFMAG)) throw Error("it is not an ELF file");
  const auto header = record_at<ElfW(Ehdr)>(file, 0);
  bool found = false;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = record_at<ElfW(Shdr)>(file, header.e_shoff, i);
    if (section.sh_type != SHT_DYNSYM) continue;
    const auto names = record_at<ElfW(Shdr)>(file, header.e_shoff, section.sh_link);
    for (std::size_t j = 0; j < section.sh_size / sizeof(ElfW(Sym)); ++j) {
      const auto symbol = record_at<ElfW(Sym)>(file, section.sh_offset, j);
      const std::string_view text =
          file.substr(std::min<std::size_t>(names.sh_offset + symbol.st_name, file.size()));
      if (symbol.st_shndx != SHN_UNDEF && text.substr(0, text.find('\0')) == name) found = true;
    }
  }
  return found;
}

}  // namespace

std::optional<std::string> try_gate_library(const std::string& path,
                                            const std::optional<UnixUser>& slurm_user) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) throw Error("{}", errno_text());
  if (!S_ISREG(file.st_mode)) throw Error("it is not a file");
  // Only root can try as SlurmUser. Anyone else goes by the file's mode.
  if (geteuid() != 0 && slurm_user && !slurm_user->may(R_OK, file))
    throw Error("SlurmUser cannot read it: {}", std::strerror(EACCES));
  if (access(path.c_str(), R_OK) != 0) return "you may not read it";
  if (!exports(read_file(path, kMaxPluginBytes), "iogate_hooks"))
    throw Error("it does not export iogate_hooks");
  const std::optional<std::string> slurmctld = find_slurmctld();
  if (!slurmctld) return "this host has no slurmctld";
  load(*slurmctld, path, slurm_user);
  return std::nullopt;
}

}  // namespace iogate

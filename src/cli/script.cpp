#include "cli/script.hpp"

#include <unistd.h>

#include <filesystem>

#include "common/util/error.hpp"
#include "common/util/file.hpp"

namespace iogate {

namespace fs = std::filesystem;

std::string relocated(const std::string& folder) {
  const fs::path bin = fs::read_symlink("/proc/self/exe").parent_path();
  return (bin / fs::path(folder).lexically_relative(IOGATE_BINDIR)).lexically_normal();
}

void exec_script(const std::string& name, const std::vector<std::string>& arguments) {
  const fs::path script = fs::path(relocated(IOGATE_DATADIR)) / name;
  if (!fs::exists(script)) {
    throw Error("{} is missing: install iogate first, or run ./bootstrap demo", script.string());
  }
  std::vector<std::string> words{"bash", script, relocated(IOGATE_PREFIX)};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  throw Error("cannot run bash: {}", errno_text());
}

}  // namespace iogate

// Puts a draft's slurm.conf in a temporary file, and runs the tests of "iogate check" on that.

#include "tools/setup/trial.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "tools/setup/slurm_editor.hpp"
#include "tools/slurm/inspect.hpp"

namespace iogate::setup {
namespace {

/// One file with the includes in it, since an Include may name the site's file by its full path.
class TrialCopy {
 public:
  TrialCopy(Draft& draft, const std::string& slurm_conf)
      : path_(std::filesystem::temp_directory_path() / "iogate-setup.XXXXXX") {
    const std::string text = SlurmEditor(draft, slurm_conf).flattened();
    const Descriptor file(mkostemp(path_.data(), O_CLOEXEC));
    if (file.get() >= 0 && write_all(file.get(), text)) return;
    const std::string cause = errno_text();
    if (file.get() >= 0) unlink(path_.c_str());
    throw Error("cannot write {}: {}", path_, cause);
  }
  TrialCopy(const TrialCopy&) = delete;
  TrialCopy& operator=(const TrialCopy&) = delete;
  ~TrialCopy() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

  [[noreturn]] void refuse(std::string cause) const {
    for (std::size_t at = 0; (at = cause.find(path_)) != std::string::npos;)
      cause.replace(at, path_.size(), "the new slurm.conf");
    throw Error("{}; no file was changed", cause);
  }

 private:
  std::string path_;
};

}  // namespace

void require_accepted(const std::string& slurm_conf) {
  if (const std::optional<Finding> verdict = ask_slurm_parser(slurm_conf))
    throw Error("{}; no file was changed", verdict->message);
}

void require_accepted(Draft& draft, const std::string& slurm_conf) {
  const TrialCopy copy(draft, slurm_conf);
  if (const std::optional<Finding> verdict = ask_slurm_parser(copy.path()))
    copy.refuse(verdict->message);
}

void require_working_gate(Draft& draft, const std::string& slurm_conf) {
  const TrialCopy copy(draft, slurm_conf);
  const SlurmConf slurm(copy.path());
  for (const Finding& finding : inspect_plugins(slurm)) {
    if (finding.level == Finding::Level::kError) copy.refuse(finding.message);
  }
  if (!loads_gate(slurm)) copy.refuse(copy.path() + " would not load the gate");
}

}  // namespace iogate::setup

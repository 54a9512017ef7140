#include "tools/slurm/state_access.hpp"

#include "common/util/process.hpp"

namespace iogate {
namespace {
/// Long enough for an fsync on a busy disk, and short enough for an admin to wait for the cause.
constexpr Seconds kDeadline{5};
}  // namespace

std::string access_state(const Config& config, const std::string& path,
                         const std::function<std::string()>& access) {
  try {
    const ProcessResult result = run_forked(path, access, {.input = "", .deadline = kDeadline});
    if (result.status == 0) return result.out;
    if (!result.err.empty()) throw Error("{}", result.err);
    throw Error("access to {} ended with status {}", path, result.status);
  } catch (const Timeout&) {
    throw StateDirHangs("StateDir {} hangs: no answer {}in {:g} s", config.state_dir,
                        path == config.state_dir ? "" : "from " + path + ' ', kDeadline.count());
  }
}

}  // namespace iogate

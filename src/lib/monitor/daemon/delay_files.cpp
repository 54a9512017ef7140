#include "monitor/daemon/delay_files.hpp"

#include <unistd.h>

#include "common/state/status.hpp"
#include "common/util/private_file.hpp"

namespace iogate {
namespace {

/// The pause after an exchange is so many times its cost.
constexpr double kPausePerCost = 10;
/// A disk that was slow for a moment must not put off the next for long.
constexpr Seconds kLongestPause{2};

}  // namespace

void DelayFiles::exchange(service::JobServer& server, const std::string& state_dir,
                          std::optional<uid_t> slurm_user) {
  const Time began = steady_now();
  if (began < next_) return;
  if (std::exchange(state_dir_, state_dir) != state_dir) {
    written_.reset();
    // What is there now was the answer to another monitor.
    read_ = stamp_of(allowances_path(state_dir));
  }
  if (!has_seen_gate_ && access(status_path(state_dir).c_str(), F_OK) == 0) {
    has_seen_gate_ = true;
    server.expect_gate();
  }
  read(server, state_dir);
  if (std::vector<Delay> delays = server.delays(); delays != written_) {
    replace_private_file(delays_path(state_dir), encode_delays(delays), slurm_user);
    written_ = std::move(delays);
  }
  const Time now = steady_now();
  next_ = now + std::min(kPausePerCost * (now - began), kLongestPause);
}

void DelayFiles::read(service::JobServer& server, const std::string& state_dir) {
  const std::string path = allowances_path(state_dir);
  const std::optional<FileStamp> stamp = stamp_of(path);
  if (!stamp || std::exchange(read_, stamp) == stamp || !stamp->is_regular) return;
  server.allow(decode_allowances(read_file(path, kMaxDelayFileBytes)));
}

}  // namespace iogate

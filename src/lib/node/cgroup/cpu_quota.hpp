#pragma once

// A CPU quota stops a group's threads without a signal, so none of their calls fails.

#include <fcntl.h>
#include <unistd.h>

#include <random>
#include <string>
#include <string_view>

namespace iogate::cgroups {

/// Writes to one of a group's files. It leaves nothing open, so the group can be removed.
inline bool write_setting(const std::string& path, std::string_view value) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool done = write(file, value.data(), value.size()) >= 0;
  close(file);
  return done;
}

/// The quota of one group, v1 or v2. Each call returns whether it worked.
class CpuQuota {
 public:
  explicit CpuQuota(const std::string& folder)
      : is_v1_(access((folder + "/cpu.cfs_quota_us").c_str(), F_OK) == 0),
        period_file_(folder + "/cpu.cfs_period_us"),
        quota_file_(folder + (is_v1_ ? "/cpu.cfs_quota_us" : "/cpu.max")),
        period_(std::to_string(kLongestPeriod - std::random_device()() % kPeriodSpread)) {}

  /// The least that the kernel takes: a millisecond in about each second. Setting it again takes
  /// back what any CPU has drawn of it, and gives the group a new millisecond.
  bool impose() const {
    if (!is_v1_) return write_setting(quota_file_, "1000 " + period_);
    return write_setting(period_file_, period_) && write_setting(quota_file_, "1000");
  }
  bool lift() const { return write_setting(quota_file_, is_v1_ ? "-1" : "max"); }

 private:
  /// In microseconds. A renewal can let a paused job make a call, and groups of one period are
  /// renewed together, so that the storage would get all their requests at once.
  static constexpr unsigned kLongestPeriod = 1'000'000;
  static constexpr unsigned kPeriodSpread = 20'000;

  bool is_v1_;
  std::string period_file_;
  std::string quota_file_;
  std::string period_;
};

}  // namespace iogate::cgroups

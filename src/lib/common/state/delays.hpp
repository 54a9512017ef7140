#pragma once

// The two files through which time that iogate takes from running jobs is given back. The monitor
// lists the jobs that it delays, or is about to. The gate raises their time limits, and answers
// with how much each may lose.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/util/time.hpp"

namespace iogate {

/// Wall time that one run of a job has lost.
struct LostTime {
  /// A moment at which the job both waited and was paused counts once.
  Seconds total{0};
  /// For transfer slots.
  Seconds waited{0};
  /// By the brake.
  Seconds paused{0};

  LostTime& operator+=(const LostTime& other);
  /// Takes the larger of each figure.
  void raise_to(const LostTime& other);
  bool operator==(const LostTime&) const = default;
};

/// Slurm counts in whole seconds, so a job that has lost less than this is owed nothing.
inline constexpr Seconds kLeastLoss{1};

struct Delay {
  std::uint32_t job = 0;
  /// A transfer can name any job, so the gate checks this.
  std::uint32_t uid = 0;
  /// From the job's Allowance. Until there is one it is 0, and the gate ignores `lost`.
  std::uint32_t run = 0;
  LostTime lost{};

  bool operator==(const Delay&) const = default;
};

struct Allowance {
  /// For a job that has no time limit.
  static constexpr Seconds kEndless{1e9};

  std::uint32_t job = 0;
  std::uint32_t uid = 0;
  /// Counts from 1, and changes when the job is requeued.
  std::uint32_t run = 1;
  /// What the gate has on record, which outlasts a restart of the monitor.
  LostTime lost{};
  /// What has been added to its time limit, and the most that can be.
  Seconds given = kEndless;
  Seconds most = kEndless;
  /// No rule says Brake=no.
  bool may_be_paused = true;
  /// Empty if the site has not named the job's VO.
  std::string vo{};
  /// An account_key().
  std::uint32_t account = 0;

  bool operator==(const Allowance&) const = default;
};

/// Either file holds at most so many jobs.
inline constexpr std::size_t kMostDelays = 100'000;
inline constexpr std::size_t kMaxDelayFileBytes = std::size_t{32} << 20;

std::string delays_path(const std::string& state_dir);
std::string encode_delays(const std::vector<Delay>& delays);
/// Throws Error for a damaged file or a newer format.
std::vector<Delay> decode_delays(std::string_view text);

std::string allowances_path(const std::string& state_dir);
std::string encode_allowances(const std::vector<Allowance>& allowances);
/// Throws Error for a damaged file or a newer format.
std::vector<Allowance> decode_allowances(std::string_view text);

}  // namespace iogate

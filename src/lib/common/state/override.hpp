#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/util/time.hpp"

namespace iogate {

/// Stands for a Slurm account, whose name has no case.
using AccountKey = std::uint32_t;
AccountKey account_key(std::string_view account);

/// The slots that an admin has left to one user or, if `uid` is empty, to one account.
struct PartyLimit {
  std::optional<std::uint32_t> uid;
  AccountKey account = 0;
  double slots = 0;
  std::string reason{};

  bool covers(std::uint32_t user, AccountKey of) const {
    return uid ? *uid == user : account == of;
  }
  /// Whoever uses nothing may start one job or transfer of any width, unless the limit is 0.
  bool allows(double used, double more) const {
    constexpr double kRounding = 1e-4;
    return slots > 0 && (used < kRounding || used + more <= slots + kRounding);
  }
  bool operator==(const PartyLimit&) const = default;
};

/// Such as "limited by an admin to 2 slots for this user: too many small files".
std::string describe(const PartyLimit& limit);

/// What an admin's orders for one resource come to at one moment.
struct Override {
  /// No job that uses it starts, however long it has waited.
  bool is_closed = false;
  /// The load is ignored. The budget still holds.
  bool is_opened = false;
  std::optional<double> budget{};
  /// When the next planned closure begins.
  std::optional<WallTime> closes_at{};
  /// When the closure in force, or else the next one, ends.
  std::optional<WallTime> reopens_at{};
  std::vector<PartyLimit> limits{};

  bool operator==(const Override&) const = default;
};

}  // namespace iogate

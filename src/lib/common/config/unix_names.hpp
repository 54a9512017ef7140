#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/config/config.hpp"

namespace iogate {

/// The ids of the users and groups that a configuration names.
class UnixNames {
 public:
  UnixNames() = default;
  /// Looks them up, which may use the network. Where the name service fails, as opposed to saying
  /// that there is no such name, what `earlier` knew stands.
  UnixNames(const Config& config, const UnixNames& earlier);

  /// Empty for an id that the configuration does not name.
  std::string_view user(std::uint32_t id) const;
  std::string_view group(std::uint32_t id) const;
  /// Empty if there is no job service, or no such user.
  std::optional<std::uint32_t> monitor_uid() const;
  /// The first failure of the name service; empty if there was none.
  const std::string& problem() const { return problem_; }

  bool operator==(const UnixNames&) const = default;

 private:
  std::unordered_map<std::uint32_t, std::string> users_;
  std::unordered_map<std::uint32_t, std::string> groups_;
  std::unordered_map<std::uint32_t, std::string> monitor_user_;
  std::string problem_;
};

}  // namespace iogate

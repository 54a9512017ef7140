#pragma once

#include <optional>
#include <string>

#include "monitor/usage/estimate.hpp"

namespace iogate {

struct AuditScope {
  std::optional<std::string> vo;
  std::size_t top = 10;
  /// Whether to list the single jobs too.
  bool jobs = false;
  std::optional<std::uint32_t> uid{};
  /// Only the remembered jobs that ended from then on, also in the totals.
  std::optional<WallTime> since{};
};

/// Declared against measured weights by VO and class, and the top consumers. Heavy ones come first.
Json audit(const UsageStore& store, const Config& config, const AuditScope& scope);

std::string audit_text(const Json& report);

}  // namespace iogate

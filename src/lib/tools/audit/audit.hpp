#pragma once

#include <optional>
#include <string>

#include "common/config/config.hpp"
#include "common/util/json.hpp"
#include "monitor/record/record.hpp"

namespace iogate {

struct AuditScope {
  std::optional<std::string> vo;
  std::size_t top = 10;
  /// Whether to list the single jobs too.
  bool jobs = false;
  std::optional<std::uint32_t> uid{};
  /// Only the jobs that ended from then on.
  std::optional<WallTime> since{};
  /// Of the single jobs, only so many of the newest are listed.
  std::size_t most_jobs = 10'000;
};

/// Declared against measured weights by VO and class, and the top consumers. Those with the most
/// stream-seconds come first.
Json audit(JobRecord& record, const Config& config, const AuditScope& scope);

std::string audit_text(const Json& report);

}  // namespace iogate

#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "tags/tag.hpp"

namespace iogate {

/// Jobs that are expected to behave alike. The parts are printable and short.
struct JobClass {
  std::string vo;
  std::string job_type;
  /// A name_pattern().
  std::string name;

  auto operator<=>(const JobClass&) const = default;
};

/// One user's part of a class. A user's jobs are only ever recorded there.
struct UserClass {
  std::uint32_t uid = 0;
  JobClass jobs;

  auto operator<=>(const UserClass&) const = default;
};

/// A job name with '#' for each serial number: "reco_17" and "run2024" have one, "step2" has none.
std::string name_pattern(std::string_view name);

/// `site_vo` is the VO or account by which the site knows the job. Only if it is empty does the
/// job's own word count.
JobClass class_of(std::string_view site_vo, const Tag& tag, std::string_view name);

}  // namespace iogate

#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/tags/tag.hpp"

namespace iogate {

/// Jobs that are expected to behave alike. The parts are printable and short.
struct JobClass {
  std::string vo;
  std::string job_type;
  /// A class_name(), or the name of a family.
  std::string name;

  auto operator<=>(const JobClass&) const = default;
};

/// One user's part of a class. A user's jobs are only ever recorded there.
struct UserClass {
  std::uint32_t uid = 0;
  JobClass jobs;

  auto operator<=>(const UserClass&) const = default;
};

/// What a job's name and comment say that it does. It is printable and short.
std::string class_name(std::string_view name, std::string_view comment);

/// `site_vo` is the VO or account by which the site knows the job. Only if it is empty does the
/// job's own word count.
JobClass class_of(std::string_view site_vo, const Tag& tag, std::string_view name,
                  std::string_view comment);

/// Whether jobs of any kind may have this class name, as with "wrap".
bool is_nameless(std::string_view class_name);
/// What a class name that an earlier release stored has become.
std::string current_class_name(std::string_view stored);

}  // namespace iogate

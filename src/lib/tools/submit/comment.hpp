#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/tags/tag.hpp"
#include "tools/submit/site_view.hpp"

namespace iogate {

/// Slurm refuses a longer comment.
inline constexpr std::size_t kMaxCommentBytes = 1024;

struct Comment {
  std::string text;
  /// What could not be written.
  std::vector<std::string> warnings;
};

/// Writes the tag on one line, followed by `existing`, whose own attributes take precedence.
/// Files are written by name if all fit, and otherwise as many as fit as compact keys.
/// Throws Error if the rest alone is too long.
Comment write_comment(const Tag& tag, const SiteView& site, std::string_view existing = {});

/// NAME=VALUE, with a value that is plain text. InputData and StorageElement take a list: with
/// commas, in JDL's braces, or by repeating the name. The result points into `assignments`.
/// Throws Error if a name is no tag attribute of the site.
std::vector<jdl::Attribute> read_assignments(std::span<const std::string> assignments,
                                             const SiteView& site);

/// For values from a remote submitter. Unknown names are skipped, and a wrong value is passed on
/// as inert text, so that slurmctld refuses it or warns, as the site has chosen.
Comment forward_assignments(std::span<const std::string> assignments, const SiteView& site,
                            std::string_view existing);

}  // namespace iogate

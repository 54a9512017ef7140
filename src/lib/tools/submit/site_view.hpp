#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/config/config.hpp"

namespace iogate {

/// What a submit host or worker node knows of the site. It may have no copy of iogate.conf.
struct SiteView {
  /// Without iogate.conf, the defaults.
  Config config;
  bool is_known = false;
  /// The site's own weight attributes, in the order that Classifier expects.
  std::vector<std::string> attributes;
  /// Why an iogate.conf that exists was not used.
  std::optional<std::string> problem;

  /// Whether the name is a tag attribute, built in or the site's own.
  bool has_attribute(std::string_view name) const;
};

SiteView site_of(Config config);
SiteView local_site();

}  // namespace iogate

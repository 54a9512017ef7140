#include "tools/submit/site_view.hpp"

#include <unistd.h>

#include <algorithm>

#include "common/config/locate.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {

bool SiteView::has_attribute(std::string_view name) const {
  const auto is_it = [name](const std::string& attribute) { return iequals(attribute, name); };
  return is_tag_attribute(name) || std::any_of(attributes.begin(), attributes.end(), is_it);
}

SiteView site_of(Config config) {
  SiteView site;
  site.config = std::move(config);
  site.is_known = true;
  for (const ResourceConfig& resource : site.config.resources) {
    if (!resource.attribute.empty()) site.attributes.push_back(resource.attribute);
  }
  return site;
}

SiteView local_site() {
  SiteView unknown;
  try {
    if (access(iogate_conf_path().c_str(), R_OK) == 0) return site_of(load_site_config());
  } catch (const Error& error) {
    unknown.problem = fmt::format("the site's configuration is not used: {}", error.what());
  }
  return unknown;
}

}  // namespace iogate

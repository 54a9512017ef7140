#pragma once

#include <string>
#include <vector>

#include "monitor/sources/source.hpp"

namespace iogate {

/// Scales and joins the figures of a resource's sources, given in the order of `config.sources`.
/// With parts missing, the load is unknown, unless the rest alone takes it to `high`.
Figures combine_sources(const MonitorConfig& config, const std::vector<Figures>& sources,
                        double high);

/// Takes the sources as combine_sources() does.
Gaps count_gaps(const MonitorConfig& config, const std::vector<Figures>& sources);

/// One printable line in which URLs have lost their passwords and queries.
std::string public_text(std::string_view text);

}  // namespace iogate

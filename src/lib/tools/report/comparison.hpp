#pragma once

#include "tools/report/report.hpp"

namespace iogate::report {

/// HTML that sets a resource's time in each mode side by side.
std::string comparison_html(const std::vector<Part>& parts);

}  // namespace iogate::report

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/util/json.hpp"
#include "monitor/sources/source.hpp"

// The readers of replies. They do no IO, and throw Error for whatever is not a usable figure.

namespace iogate {

/// The number, quoted or not, at a JSON Pointer (RFC 6901).
double figure_at(const Json& document, std::string_view pointer);

/// One value for each series in the answer to an instant query; at least one.
std::vector<double> prometheus_values(long http_status, std::string_view body);

/// A query for the age in seconds of the oldest series that `queries` read. Empty if they read
/// none.
std::string prometheus_age_query(const std::vector<std::string>& queries, Seconds max_age);

struct XrootdStats {
  /// The time at which the server started.
  double started = 0;
  /// Received and sent since then.
  double bytes = 0;
  double open_files = 0;
};
XrootdStats parse_xrootd_stats(std::string_view xml);

/// The load and streams of a pool group's queues, a pool's usage, or one pool's cost data.
Figures dcache_figures(const Json& reply, const std::vector<std::string>& queues, Combine combine);

/// The seconds for which some task waited, from the text of io.pressure.
double cgroup_stall_seconds(std::string_view text);

}  // namespace iogate

#include "monitor/sources/source.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/util/quantile.hpp"
#include "common/util/text.hpp"

namespace iogate {

std::unique_ptr<Source> make_source(const SourceConfig& config) {
  switch (config.kind) {
    case SourceKind::kPrometheus:
      return make_prometheus_source(config);
    case SourceKind::kMetrics:
      return make_metrics_source(config);
    case SourceKind::kXrootd:
      return make_xrootd_source(config);
    case SourceKind::kDcache:
      return make_dcache_source(config);
    case SourceKind::kCgroup:
      return make_cgroup_source(config);
    case SourceKind::kJson:
    case SourceKind::kCommand:
      break;
  }
  return make_json_source(config);
}

double checked_figure(double value) {
  if (!std::isfinite(value)) throw Error("{} is not a finite number", value);
  if (value < 0) throw Error("{:g} is negative", value);
  return value;
}

double parse_figure(std::string_view text) {
  const std::optional<double> value = parse_number(trim(text));
  if (!value) throw Error("'{}' is not a finite number", printable(text, 16));
  return checked_figure(*value);
}

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

double combined(std::vector<double> loads, Combine how) {
  const auto count = static_cast<double>(loads.size());
  if (!how.quantile) return sum_of(loads) / (how.adds ? 1 : count);
  return quantile(std::move(loads), *how.quantile);
}

}  // namespace iogate

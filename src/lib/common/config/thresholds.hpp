#pragma once

#include "common/config/config.hpp"

namespace iogate {

/// The loads between which a resource is neither underused nor overloaded.
struct Thresholds {
  double low = 0;
  double high = 0;
};

inline Thresholds thresholds_of(const Settings& settings, const ResourceConfig& resource) {
  const double high = resource.high.value_or(settings.high);
  const double low = resource.low.value_or(settings.low);
  // A resource that sets only High may put it under the site's Low, which then keeps its
  // proportion.
  return {low > high ? high * settings.low / settings.high : low, high};
}

}  // namespace iogate

#include "tools/sim/model/sensor.hpp"

#include <algorithm>

namespace iogate::sim {

Observation Sensor::read(Storage& storage) {
  hidden_.push_back(
      {storage.now(), storage.bytes(), storage.throughput(), storage.streams(), storage.optimum()});
  while (!hidden_.empty() &&
         (visible_.empty() || hidden_.front().time + spec_.lag <= storage.now())) {
    visible_.push_back(hidden_.front());
    hidden_.pop_front();
  }
  const Sample last = visible_.back();
  while (visible_.size() > 2 && visible_[1].time + spec_.window <= last.time) visible_.pop_front();

  Observation seen;
  if (spec_.load != LoadFigure::kNone) {
    const double optimum =
        spec_.load == LoadFigure::kExact ? last.optimum : storage.spec().curve.optimum();
    const double load = spec_.load_scale * last.streams / optimum * random_.factor(spec_.noise);
    seen.load = std::min(load, spec_.load_limit.value_or(load));
  }
  if (spec_.streams) seen.streams = last.streams * random_.factor(spec_.noise);
  const Seconds span = last.time - visible_.front().time;
  if (spec_.throughput) {
    const double bytes = last.bytes - visible_.front().bytes;
    const double rate = span > Seconds(0) ? bytes / span.count() : last.throughput;
    delayed_rates_.push_back(rate);
    if (delayed_rates_.size() > spec_.counter_delay + 1) delayed_rates_.pop_front();
    seen.throughput = delayed_rates_.front() * random_.factor(spec_.noise);
  }
  return seen;
}

}  // namespace iogate::sim

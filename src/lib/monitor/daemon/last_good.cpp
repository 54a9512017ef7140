#include "monitor/daemon/last_good.hpp"

#include <algorithm>
#include <utility>

namespace iogate {
namespace {

/// A poll is dated by its end, which may be this long after it found the data recent enough.
constexpr Seconds kPollLength{1};

struct Field {
  const char* name;
  std::optional<double> Figures::*value;
  int Gaps::*gaps;
};

/// In the order in which they decide what may start.
constexpr std::array<Field, 3> kFields{{{"load", &Figures::load, &Gaps::load},
                                        {"throughput", &Figures::throughput, &Gaps::throughput},
                                        {"streams", &Figures::streams, &Gaps::streams}}};

}  // namespace

void LastGood::Figure::add(const Value& polled) {
  if (!fullest || polled.gaps <= fullest->gaps) fullest = polled;
  latest = Value{std::max(polled.value, fullest->value), polled.taken, polled.gaps};
}

void LastGood::Figure::forget_until(Time limit) {
  if (latest && latest->taken <= limit) latest.reset();
  if (fullest && fullest->taken <= limit) fullest.reset();
}

LastGood::Result LastGood::complete(const Reading& polled, const Rules& rules, Time now) {
  Time limit = now - rules.stale_after;
  // Data that has aged out was repeated by the polls before, and has had its time. A reply that is
  // far older than they are is one bad poll like any other.
  if (const auto& since = polled.figures.stale_since) limit = std::max(limit, *since + kPollLength);
  const bool other_figures = std::exchange(other_figures_, false);

  Result result{polled};
  Figures& figures = result.reading.figures;
  std::optional<Time> taken;
  for (std::size_t i = 0; i < kFields.size(); ++i) {
    const Field& field = kFields.at(i);
    Figure& figure = figures_.at(i);
    const std::optional<double>& value = polled.figures.*field.value;
    const bool needed = !other_figures && (field.value == &Figures::load || rules.needs_traffic);
    figure.forget_until(limit);
    if (value) {
      figure.add({*value, polled.taken, polled.gaps.*field.gaps});
    } else if (polled.figures.problem.empty() && !needed) {
      figure = {};
    }
    if (!figure.latest) continue;
    if (!taken) taken = figure.latest->taken;
    if (value == figure.latest->value) continue;
    result.repeats = true;
    figures.*field.value = figure.latest->value;
    if (figures.problem.empty()) figures.problem = fmt::format("the reply gives no {}", field.name);
  }
  result.reading.taken = taken.value_or(polled.taken);
  return result;
}

}  // namespace iogate

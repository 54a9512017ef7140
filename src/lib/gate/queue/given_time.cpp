#include "gate/queue/given_time.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
/// Longer than the time between two of a job's figures, by either way that they can come.
constexpr Seconds kAhead{10};

}  // namespace

Minutes minutes_owed(Seconds lost) {
  return lost < kLeastLoss ? Minutes(0) : std::chrono::ceil<Minutes>(lost + kAhead);
}

void GivenTime::follow(std::optional<Minutes> limit) {
  // An owner who could turn given time into asked time would be given it again, without end.
  const bool keeps_a_part = asked && limit && *limit >= *asked && *limit <= *asked + given;
  if (!keeps_a_part) asked = limit;
  given = asked && limit ? *limit - *asked : Minutes(0);
}

Minutes GivenTime::most(Seconds room) const {
  const Seconds usable = std::clamp(room, Seconds(0), Allowance::kEndless);
  return std::min(given + std::chrono::floor<Minutes>(usable), asked.value_or(Minutes(0)));
}

std::string encode_given_time(const GivenTime& time) {
  return fmt::format("{},{},{},{},{},{}", kVersion, time.asked.value_or(Minutes(0)).count(),
                     time.given.count(), time.lost.total.count(), time.lost.waited.count(),
                     time.lost.paused.count());
}

std::optional<GivenTime> decode_given_time(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string_view field : split(text, ',')) {
    numbers.push_back(parse_number(field).value_or(-1));
    if (numbers.back() < 0 || numbers.back() > UINT32_MAX) return std::nullopt;
  }
  if (numbers.size() != 6 || numbers[0] != kVersion) return std::nullopt;
  GivenTime time{.given = Minutes(static_cast<long>(numbers[2])),
                 .lost = {Seconds(numbers[3]), Seconds(numbers[4]), Seconds(numbers[5])}};
  if (numbers[1] > 0) time.asked = Minutes(static_cast<long>(numbers[1]));
  return time;
}

}  // namespace iogate

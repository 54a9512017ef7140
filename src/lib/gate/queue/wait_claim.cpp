#include "gate/queue/wait_claim.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr std::string_view kClaimStart = "#!/bin/true\n#iogate-waited ";
constexpr std::string_view kAnswerStart = "iogate-spare ";
constexpr std::size_t kLongestLine = 64;

std::string_view line_at(std::string_view text, std::size_t start) {
  text = text.substr(start, kLongestLine);
  return text.substr(0, text.find('\n'));
}

}  // namespace

std::string encode_wait_claim(const WaitClaim& claim) {
  return fmt::format("{}{} {:.1f}\n", kClaimStart, claim.job, claim.length.count());
}

std::optional<WaitClaim> decode_wait_claim(std::string_view script) {
  if (!script.starts_with(kClaimStart)) return std::nullopt;
  const std::vector<std::string_view> words = split(line_at(script, kClaimStart.size()), ' ');
  const auto number = [](std::string_view word, double most) {
    return std::clamp(parse_number(word).value_or(0), 0.0, most);
  };
  return WaitClaim{static_cast<JobId>(number(words.front(), UINT32_MAX)),
                   Seconds(number(words.back(), WaitClaim::kLongest.count()))};
}

std::string encode_spare_time(Seconds spare) {
  return fmt::format("{}{:.1f}", kAnswerStart, spare.count());
}

std::optional<Seconds> decode_spare_time(std::string_view messages) {
  const std::size_t start = messages.find(kAnswerStart);
  if (start == std::string_view::npos) return std::nullopt;
  return Seconds(parse_number(line_at(messages, start + kAnswerStart.size())).value_or(0));
}

}  // namespace iogate

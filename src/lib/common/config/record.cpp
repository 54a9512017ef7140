#include "common/config/record.hpp"

#include <algorithm>
#include <cmath>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {

void Record::add(Pair pair) {
  constexpr std::size_t kMaxKeys = 100;
  for (const Pair& earlier : pairs_) {
    if (!iequals(earlier.key, pair.key)) continue;
    if (earlier.value == pair.value) return;
    throw Error("{}: {} is given twice, with different values", pair.origin, printable(pair.key));
  }
  if (pairs_.size() == kMaxKeys) throw Error("{}: more than {} keys", pair.origin, kMaxKeys);
  pairs_.push_back(std::move(pair));
}

std::optional<std::string> Record::text(std::string_view key) {
  if (std::find(asked_.begin(), asked_.end(), key) == asked_.end()) asked_.emplace_back(key);
  for (Pair& pair : pairs_) {
    if (!iequals(pair.key, key)) continue;
    pair.used = true;
    return pair.value;
  }
  return std::nullopt;
}

std::optional<double> Record::number(std::string_view key, double least, double most) {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  const std::optional<double> result = parse_number(*value);
  if (!result || *result < least || *result > most) {
    refuse(key, fmt::format("a number from {:g} to {:g}", least, most));
  }
  return result;
}

std::optional<int> Record::integer(std::string_view key, int least, int most) {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  const std::optional<double> result = parse_number(*value);
  if (!result || *result < least || *result > most || *result != std::floor(*result)) {
    refuse(key, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<int>(*result);
}

std::optional<Seconds> Record::seconds(std::string_view key, double least, double most) {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  const std::optional<double> result = parse_number(*value);
  if (!result || *result < least || *result > most) {
    refuse(key, fmt::format("a number of seconds from {:g} to {:g}, without a unit", least, most));
  }
  return Seconds(*result);
}

std::vector<std::string> Record::command(std::string_view key) {
  const std::string whole = text(key).value_or("");
  std::vector<std::string> words = split_words(whole);
  if (words.empty() && !trim(whole).empty()) fail(key, fmt::format("{} has an open quote", key));
  return words;
}

std::optional<bool> Record::flag(std::string_view key) {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  const std::string word = lower(*value);
  if (word == "yes" || word == "true" || word == "on" || word == "1") return true;
  if (word == "no" || word == "false" || word == "off" || word == "0") return false;
  refuse(key, "yes or no");
}

std::vector<std::string> Record::list(std::string_view key) {
  const std::string value = text(key).value_or("");
  std::vector<std::string> items;
  // A comment may well hold one, and nothing else that is listed does.
  if (value.find(';') != std::string::npos && key != "Comment")
    fail(key, fmt::format("{} has a semicolon; separate a list's items with commas", key));
  for (const std::string_view item : split(value, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

std::optional<std::size_t> Record::index_of(std::string_view key,
                                            std::initializer_list<std::string_view> names) {
  const std::optional<std::string> value = text(key);
  if (!value) return std::nullopt;
  const auto* found = std::find_if(names.begin(), names.end(),
                                   [&](std::string_view name) { return iequals(name, *value); });
  if (found == names.end()) refuse(key, "one of " + join({names.begin(), names.end()}, ", "));
  return found - names.begin();
}

void Record::refuse(std::string_view key, std::string_view allowed) {
  fail(key, fmt::format("{}={} must be {}", key, printable(text(key).value_or("")), allowed));
}

void Record::fail(std::string_view key, std::string_view cause) const {
  if (pairs_.empty()) throw Error("{}", cause);
  const auto found = std::find_if(pairs_.begin(), pairs_.end(),
                                  [&](const Pair& pair) { return iequals(pair.key, key); });
  throw Error("{}: {}", found == pairs_.end() ? pairs_.front().origin : found->origin, cause);
}

void Record::reject_unused() const {
  for (const Pair& pair : pairs_) {
    if (pair.used) continue;
    throw Error("{}: unknown key {}; known here: {}", pair.origin, printable(pair.key),
                join(asked_, ", "));
  }
}

}  // namespace iogate

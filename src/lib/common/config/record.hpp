#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/util/time.hpp"

namespace iogate {

/// The Key=Value pairs of one line. Keys ignore case. Each getter gives nothing for an absent key
/// and throws Error, with the file, line and cause, for a bad value.
class Record {
 public:
  struct Pair {
    std::string key;
    std::string value;
    /// "file:line"
    std::string origin;
    bool used = false;
  };

  /// Throws if the key is already there with another value.
  void add(Pair pair);
  const std::vector<Pair>& pairs() const { return pairs_; }

  std::optional<std::string> text(std::string_view key);
  std::optional<double> number(std::string_view key, double least, double most);
  std::optional<int> integer(std::string_view key, int least, int most);
  std::optional<Seconds> seconds(std::string_view key, double least, double most);
  /// A program and its arguments, as split_words() finds them.
  std::vector<std::string> command(std::string_view key);
  /// yes or no; also true, false, on, off, 1 and 0.
  std::optional<bool> flag(std::string_view key);
  /// Comma-separated; blank items are dropped.
  std::vector<std::string> list(std::string_view key);
  /// `names` are in the order of the enumerators.
  template <typename Enum>
  std::optional<Enum> choice(std::string_view key, std::initializer_list<std::string_view> names) {
    const std::optional<std::size_t> index = index_of(key, names);
    return index ? std::optional(static_cast<Enum>(*index)) : std::nullopt;
  }

  /// Throws Error at the line of `key`, or of the record if the key is absent.
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;
  /// Throws for the first key that no getter asked for.
  void reject_unused() const;

 private:
  std::optional<std::size_t> index_of(std::string_view key,
                                      std::initializer_list<std::string_view> names);
  [[noreturn]] void refuse(std::string_view key, std::string_view allowed);

  std::vector<Pair> pairs_;
  std::vector<std::string> asked_;
};

/// Splits text in slurm.conf's syntax into one record a line: '#' starts a comment, a trailing
/// backslash continues the line, and a value with spaces stands in double or single quotes.
std::vector<Record> read_records(std::string_view text, const std::string& file);

}  // namespace iogate

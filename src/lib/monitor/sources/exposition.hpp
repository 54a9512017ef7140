#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/util/time.hpp"

namespace iogate {

/// One sample of a page in Prometheus's text format.
struct Series {
  /// The name and labels as written.
  std::string id;
  std::string labels;
  double value = 0;
  bool is_counter = false;
  /// The selector says whether it is one, and so the page's word does not count.
  bool is_marked = false;
  std::optional<WallTime> time;
};

/// Picks series from a page: `name{label="value", other=~"regex"}`, several joined by `+`.
/// `rate(...)` around one marks a counter, and `value(...)` a gauge, whatever the page declares.
/// `/` divides what is before it by what follows. With `or 0` at the end, series may be absent.
class SeriesSelector {
 public:
  /// Throws Error for bad syntax.
  explicit SeriesSelector(std::string_view text);
  SeriesSelector(const SeriesSelector&) = delete;
  SeriesSelector& operator=(const SeriesSelector&) = delete;
  ~SeriesSelector();

  /// Both throw Error if a term that may not be absent is, or a sample is not a usable figure.
  std::vector<Series> select(std::string_view page) const;
  std::vector<Series> select_divisors(std::string_view page) const;
  bool divides() const;

 private:
  struct Term;
  std::vector<Series> select(const std::vector<Term>& terms, std::string_view page) const;

  std::vector<Term> terms_;
  std::vector<Term> divisors_;
  bool may_be_absent_ = false;
};

}  // namespace iogate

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
  double value = 0;
  bool is_counter = false;
  std::optional<WallTime> time;
};

/// Picks series from a page: `name{label="value", other=~"regex"}`, several joined by `+`.
/// `rate(...)` around one marks a counter that the page does not declare as such.
class SeriesSelector {
 public:
  /// Throws Error for bad syntax.
  explicit SeriesSelector(std::string_view text);
  SeriesSelector(const SeriesSelector&) = delete;
  SeriesSelector& operator=(const SeriesSelector&) = delete;
  ~SeriesSelector();

  /// Throws Error if a term matches nothing, or a sample is not a usable figure.
  std::vector<Series> select(std::string_view page) const;

 private:
  struct Term;
  std::vector<Term> terms_;
};

}  // namespace iogate

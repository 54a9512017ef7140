#include "monitor/sources/exposition.hpp"

#include <regex.h>

#include <algorithm>
#include <cctype>
#include <memory>

#include "common/util/text.hpp"
#include "monitor/sources/source.hpp"

namespace iogate {
namespace {

struct Label {
  std::string_view name;
  std::string_view relation;
  std::string value;
};

/// Reads the parts that selectors and sample lines have in common.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(trim(text)) {}

  std::string_view rest() const { return rest_; }

  bool accept(std::string_view part) {
    if (!rest_.starts_with(part)) return false;
    take(part.size());
    return true;
  }

  void expect(std::string_view part) {
    if (!accept(part)) fail(part);
  }

  std::string_view name() {
    if (rest_.find_first_of("0123456789") == 0) fail("a name");
    const std::string_view found = run([](char c) {
      return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == ':';
    });
    if (found.empty()) fail("a name");
    return found;
  }

  std::string_view word() {
    return run([](char c) { return c != ' ' && c != '\t'; });
  }

  std::vector<Label> labels() {
    std::vector<Label> found;
    if (!accept("{")) return found;
    while (!accept("}")) {
      found.push_back({name(), relation(), quoted()});
      if (!rest_.starts_with('}')) expect(",");
    }
    return found;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    throw Error("expected {} at '{}'", wanted, printable(rest_, 20));
  }

  std::string_view take(std::size_t size) {
    const std::string_view part = rest_.substr(0, size);
    rest_ = trim(rest_.substr(size));
    return part;
  }

  template <typename Belongs>
  std::string_view run(Belongs belongs) {
    const auto end = std::find_if_not(rest_.begin(), rest_.end(), belongs);
    return take(static_cast<std::size_t>(end - rest_.begin()));
  }

  std::string_view relation() {
    for (const std::string_view known : {"=~", "!~", "!=", "="}) {
      if (accept(known)) return known;
    }
    fail("=");
  }

  std::string quoted() {
    if (!rest_.starts_with('"') && !rest_.starts_with('\'')) fail("a quoted value");
    std::string value;
    for (std::size_t at = 1; at < rest_.size(); ++at) {
      if (rest_[at] == rest_[0]) {
        take(at + 1);
        return value;
      }
      const bool escaped = rest_[at] == '\\' && at + 1 < rest_.size();
      if (escaped) ++at;
      value += escaped && rest_[at] == 'n' ? '\n' : rest_[at];
    }
    fail("a closing quote");
  }

  std::string_view rest_;
};

class Matcher {
 public:
  explicit Matcher(const Label& label)
      : name_(label.name), value_(label.value), negated_(label.relation.starts_with('!')) {
    if (!label.relation.ends_with('~')) return;
    auto compiled = std::make_unique<regex_t>();
    if (regcomp(compiled.get(), ("^(" + value_ + ")$").c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
      throw Error("'{}' is not a regular expression", printable(value_));
    }
    pattern_.reset(compiled.release(), [](regex_t* pattern) {
      regfree(pattern);
      delete pattern;
    });
  }

  bool accepts(const std::vector<Label>& labels) const {
    const auto found = std::find_if(labels.begin(), labels.end(),
                                    [this](const Label& label) { return label.name == name_; });
    const std::string value = found == labels.end() ? "" : found->value;
    const bool equal =
        pattern_ ? regexec(pattern_.get(), value.c_str(), 0, nullptr, 0) == 0 : value == value_;
    return equal != negated_;
  }

 private:
  std::string name_;
  std::string value_;
  bool negated_;
  std::shared_ptr<regex_t> pattern_;
};

/// Whether a "# TYPE" line makes `metric` a counter. Empty if it says nothing about it.
std::optional<bool> declares_counter(std::string_view line, std::string_view metric) {
  Scanner scanner(line);
  if (!scanner.accept("#") || scanner.word() != "TYPE") return std::nullopt;
  const std::string_view family = scanner.word();
  const std::string_view type = scanner.word();
  if (!metric.starts_with(family)) return std::nullopt;
  const std::string_view suffix = metric.substr(family.size());
  if (suffix.empty() && (type == "counter" || type == "gauge")) return type == "counter";
  const bool accumulates = suffix == "_sum" || suffix == "_count" || suffix == "_bucket";
  if (accumulates && (type == "histogram" || type == "summary")) return true;
  return std::nullopt;
}

}  // namespace

struct SeriesSelector::Term {
  std::string metric;
  std::vector<Matcher> matchers;
  std::optional<bool> marked_counter;

  std::optional<Series> match(std::string_view line) const {
    Scanner scanner(line);
    if (scanner.name() != metric) return std::nullopt;
    const std::vector<Label> labels = scanner.labels();
    const auto accepts = [&labels](const Matcher& matcher) { return matcher.accepts(labels); };
    if (!std::all_of(matchers.begin(), matchers.end(), accepts)) return std::nullopt;
    Series series;
    series.id = trim(line.substr(0, line.size() - scanner.rest().size()));
    series.labels = trim(std::string_view(series.id).substr(metric.size()));
    series.value = parse_figure(scanner.word());
    if (const std::optional<double> milliseconds = parse_number(scanner.word())) {
      series.time = from_unix(*milliseconds / 1000);
    }
    return series;
  }

  void select(std::string_view page, std::vector<Series>& found) const {
    bool is_counter = metric.ends_with("_total");
    while (!page.empty()) {
      const std::size_t end = std::min(page.find('\n'), page.size() - 1) + 1;
      const std::string_view line = trim(page.substr(0, end));
      page.remove_prefix(end);
      if (line.starts_with('#')) is_counter = declares_counter(line, metric).value_or(is_counter);
      if (std::optional<Series> series = line.starts_with(metric) ? match(line) : std::nullopt) {
        series->is_counter = marked_counter.value_or(is_counter);
        series->is_marked = marked_counter.has_value();
        found.push_back(std::move(*series));
      }
    }
  }
};

SeriesSelector::SeriesSelector(std::string_view text) {
  Scanner scanner(text);
  const auto read_terms = [&scanner](std::vector<Term>& terms) {
    do {
      Term& term = terms.emplace_back();
      if (const bool is_rate = scanner.accept("rate("); is_rate || scanner.accept("value("))
        term.marked_counter = is_rate;
      term.metric = scanner.name();
      for (const Label& label : scanner.labels()) term.matchers.emplace_back(label);
      if (term.marked_counter) scanner.expect(")");
    } while (scanner.accept("+"));
  };
  read_terms(terms_);
  if (scanner.accept("/")) read_terms(divisors_);
  if (divides() && terms_.size() + divisors_.size() > 2)
    throw Error("a ratio takes one selector on each side");
  may_be_absent_ = scanner.accept("or");
  if (may_be_absent_ && !scanner.accept("vector(0)")) scanner.expect("0");
  if (!scanner.rest().empty()) {
    throw Error("'{}' is not part of a series selector", printable(scanner.rest(), 20));
  }
}

SeriesSelector::~SeriesSelector() = default;

std::vector<Series> SeriesSelector::select(std::string_view page) const {
  return select(terms_, page);
}

std::vector<Series> SeriesSelector::select_divisors(std::string_view page) const {
  return select(divisors_, page);
}

bool SeriesSelector::divides() const { return !divisors_.empty(); }

std::vector<Series> SeriesSelector::select(const std::vector<Term>& terms,
                                           std::string_view page) const {
  std::vector<Series> found;
  for (const Term& term : terms) {
    const std::size_t before = found.size();
    term.select(without_bom(page), found);
    if (found.size() == before && !may_be_absent_)
      throw Error("no series of {} matches; if it is absent when idle, add 'or 0'", term.metric);
  }
  return found;
}

}  // namespace iogate

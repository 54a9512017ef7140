#include <algorithm>
#include <cctype>
#include <charconv>

#include "common/util/text.hpp"
#include "monitor/sources/fetch.hpp"
#include "monitor/sources/formats.hpp"

namespace iogate {
namespace {

std::string unescape_token(std::string_view token) {
  std::string key;
  for (std::size_t i = 0; i < token.size(); ++i) {
    const std::string_view pair = token.substr(i, 2);
    if (pair == "~0" || pair == "~1") {
      key += token[++i] == '0' ? '~' : '/';
    } else {
      key += token[i];
    }
  }
  return key;
}

Json child(const Json& parent, std::string_view token) {
  if (!parent.is_array()) return parent[unescape_token(token)];
  std::size_t index = 0;
  const char* end = token.data() + token.size();
  const auto [stop, error] = std::from_chars(token.data(), end, index);
  const std::vector<Json> items = parent.items();
  return error == std::errc() && stop == end && index < items.size() ? items[index] : Json();
}

/// With no pointers set, a document is a bare load or an object with the figures' own names.
Selectors default_pointers(const Json& document, Selectors select) {
  if (document.number() || document.text()) select.load = "";
  if (!document["throughput"].is_null()) select.throughput = "/throughput";
  if (!document["streams"].is_null()) select.streams = "/streams";
  if (!document["load"].is_null() || !select.any_figure()) select.load = "/load";
  return select;
}

/// Python and others write NaN and Infinity bare. As strings, they spoil only their own fields.
std::string with_quoted_non_numbers(std::string_view text) {
  const auto is_of_word = [](unsigned char c) { return std::isalpha(c) != 0 || c == '-'; };
  std::string quoted;
  for (bool is_in_string = false; !text.empty();) {
    std::size_t size = is_in_string && text[0] == '\\' ? 2 : 1;
    if (text[0] == '"') is_in_string = !is_in_string;
    if (!is_in_string && is_of_word(text[0]))
      size = std::find_if_not(text.begin(), text.end(), is_of_word) - text.begin();
    const std::string_view word = text.substr(0, size);
    const std::string_view name = word.substr(word.starts_with('-') ? 1 : 0);
    const bool needs_quotes =
        iequals(name, "nan") || iequals(name, "inf") || iequals(name, "infinity");
    quoted += needs_quotes ? fmt::format("\"{}\"", word) : word;
    text.remove_prefix(word.size());
  }
  return quoted;
}

/// Tools such as bc print ".5", which is a number but not JSON.
Json parse_document(std::string_view text) {
  const std::optional<double> number = parse_number(trim(without_bom(text)));
  return number ? Json(*number) : Json::parse(with_quoted_non_numbers(text));
}

class JsonSource : public Source {
 public:
  explicit JsonSource(const SourceConfig& config)
      : config_(config), fetcher_(config), bytes_(config.rate_window) {}

  Figures read(const Poll& poll) override {
    const Page page = fetcher_.fetch(poll);
    const Json document = parse_document(page.text);
    const Selectors select =
        config_.select.any_figure() ? config_.select : default_pointers(document, config_.select);
    const Time written = select.time ? time_in(document, *select.time, poll) : page.written;

    Gatherer figures;
    if (const auto& at = select.load) {
      figures.take(&Figures::load, "LoadPath", [&] { return figure_at(document, *at); });
    }
    if (const auto& at = select.throughput) {
      figures.take(&Figures::throughput, "ThroughputPath",
                   [&] { return figure_at(document, *at); });
    }
    if (const auto& at = select.bytes) {
      figures.take(&Figures::throughput, "BytesPath",
                   [&] { return bytes_.update(figure_at(document, *at), written); });
    }
    if (const auto& at = select.streams) {
      figures.take(&Figures::streams, "StreamsPath", [&] { return figure_at(document, *at); });
    }
    return figures.finish();
  }

 private:
  Time time_in(const Json& document, const std::string& pointer, const Poll& poll) {
    // As seconds this is the year 5138, and as milliseconds 1973.
    constexpr double kMilliseconds = 1e11;
    const double stamp = figure_at(document, pointer);
    return freshness_.require(from_unix(stamp > kMilliseconds ? stamp / 1000 : stamp),
                              config_.max_age_or(poll.stale_after));
  }

  SourceConfig config_;
  Fetcher fetcher_;
  Rate bytes_;
  Freshness freshness_;
};

}  // namespace

double figure_at(const Json& document, std::string_view pointer) {
  Json value = document;
  if (!pointer.empty()) {
    for (const std::string_view token : split(pointer.substr(1), '/')) value = child(value, token);
  }
  if (const std::optional<double> number = value.number()) return checked_figure(*number);
  if (const std::optional<std::string> text = value.text()) return parse_figure(*text);
  throw Error("no number at {}", printable(pointer));
}

std::unique_ptr<Source> make_json_source(const SourceConfig& config) {
  return std::make_unique<JsonSource>(config);
}

}  // namespace iogate

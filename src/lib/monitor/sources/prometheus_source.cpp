#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "common/util/text.hpp"
#include "monitor/sources/fetch.hpp"
#include "monitor/sources/formats.hpp"

namespace iogate {
namespace {

/// Twice Prometheus's default scrape interval, and some slack.
constexpr Seconds kDefaultMaxAge{150};

bool is_word_part(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == ':' || c == '.';
}

/// The length of the string, word or bracketed group that `text` starts with; else 1.
std::size_t token_length(std::string_view text) {
  const char first = text[0];
  if (is_word_part(first)) {
    return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_word_part) -
                                    text.begin());
  }
  const std::size_t kind = std::string_view("\"'`{[#").find(first);
  if (kind == std::string_view::npos) return 1;
  const char last = std::string_view("\"'`}]\n")[kind];
  std::size_t at = 1;
  while (at < text.size() && text[at] != last) {
    const bool quote = first == '{' && std::string_view("\"'`").find(text[at]) != text.npos;
    const bool escape = kind < 2 && text[at] == '\\';
    at += quote ? token_length(text.substr(at)) : 1 + static_cast<std::size_t>(escape);
  }
  return std::min(at + 1, text.size());
}

std::vector<std::string_view> tokens_of(std::string_view query) {
  std::vector<std::string_view> tokens;
  while (!(query = trim(query)).empty()) {
    tokens.push_back(query.substr(0, token_length(query)));
    query.remove_prefix(tokens.back().size());
  }
  return tokens;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(),
                     [word](std::string_view other) { return iequals(word, other); });
}

bool takes_labels(std::string_view word) {
  return is_one_of(word, {"by", "without", "on", "ignoring", "group_left", "group_right"});
}

bool is_metric_name(std::string_view word, std::string_view next) {
  const bool is_name =
      std::isalpha(static_cast<unsigned char>(word[0])) != 0 || word[0] == '_' || word[0] == ':';
  return is_name && !takes_labels(word) && !is_one_of(next, {"(", "by", "without"}) &&
         !is_one_of(word, {"and", "or", "unless", "atan2", "bool", "offset", "inf", "nan"});
}

void add_selectors(std::string_view query, std::vector<std::string>& selectors) {
  const std::vector<std::string_view> tokens = tokens_of(query);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string_view next = i + 1 < tokens.size() ? tokens[i + 1] : "";
    if (takes_labels(tokens[i]) && next == "(") {
      while (i < tokens.size() && tokens[i] != ")") ++i;
    } else if (tokens[i].starts_with('{')) {
      selectors.emplace_back(tokens[i]);
    } else if (is_metric_name(tokens[i], next)) {
      selectors.emplace_back(tokens[i]);
      if (next.starts_with('{')) selectors.back() += tokens[++i];
    }
  }
}

/// timestamp() drops the names of series, and fails if two then look alike. So a selector without
/// one name is only asked whether all of its series have a recent sample.
std::string oldest_sample(const std::string& selector, Seconds max_age) {
  if (!selector.starts_with('{')) return fmt::format("min(timestamp({}))", selector);
  return fmt::format(
      "(vector(time() - {1} - 1) and (count({0}) unless count({0}) <= "
      "count(last_over_time({0}[{1}s])))"
      " or vector(time()) and count({0}))",
      selector, std::lround(std::ceil(max_age.count())));
}

Json checked_answer(long http_status, std::string_view body) {
  if (http_status != 200 && !trim(body).starts_with('{'))
    throw Error("HTTP status {}", http_status);
  const Json answer = Json::parse(body);
  if (http_status != 200 || answer["status"].text() != "success") {
    throw Error("HTTP status {}: {}", http_status,
                printable(answer["error"].text().value_or("not an answer of Prometheus"), 120));
  }
  // VictoriaMetrics says so when some of its storage nodes did not answer.
  if (answer["isPartial"].is_true()) throw Error("partial answer: isPartial is true");
  // Remarks on the query's style start with "PromQL". Any other warning means missing data.
  for (const Json& warning : answer["warnings"].items()) {
    const std::string text = warning.text().value_or("");
    if (!text.starts_with("PromQL")) throw Error("partial answer: {}", printable(text));
  }
  return answer["data"];
}

class PrometheusSource : public Source {
 public:
  explicit PrometheusSource(const SourceConfig& config) : config_(config), http_(config.http) {}

  Figures read(const Poll& poll) override {
    const Selectors& select = config_.select;
    Gatherer gatherer;
    if (const auto& query = select.load) {
      gatherer.take(&Figures::load, "LoadQuery",
                    [&] { return combined(ask(*query, poll), config_.combine); });
    }
    if (const auto& query = select.throughput) {
      gatherer.take(&Figures::throughput, "ThroughputQuery",
                    [&] { return sum_of(ask(*query, poll)); });
    }
    if (const auto& query = select.streams) {
      gatherer.take(&Figures::streams, "StreamsQuery", [&] { return sum_of(ask(*query, poll)); });
    }
    Figures figures = gatherer.finish();
    if (!figures.empty()) check_age(poll);
    return figures;
  }

 private:
  std::vector<double> ask(const std::string& query, const Poll& poll) {
    constexpr std::string_view kEndpoint = "/api/v1/query";
    const std::size_t mark = config_.url.find('?');
    std::string url = config_.url.substr(0, mark);
    while (url.ends_with('/')) url.pop_back();
    if (!url.ends_with(kEndpoint)) url += kEndpoint;
    url += mark == std::string::npos ? "?" : config_.url.substr(mark) + "&";
    const HttpReply reply = http_.get(url + "query=" + url_escape(query), poll);
    return prometheus_values(reply.status, reply.body);
  }

  /// An answer bears the time of the query, even if its samples are five minutes old.
  void check_age(const Poll& poll) {
    const Seconds max_age = config_.max_age_or(std::max(poll.stale_after, kDefaultMaxAge));
    const Selectors& select = config_.select;
    const std::string query = select.time.value_or(prometheus_age_query(
        {select.load.value_or(""), select.throughput.value_or(""), select.streams.value_or("")},
        max_age));
    if (query.empty() || max_age == Seconds(0)) return;
    try {
      require_recent(Seconds(combined(ask(query, poll), {})), max_age);
    } catch (const StaleData&) {
      throw;
    } catch (const Error& error) {
      throw Error("age of the samples: {}", error.what());
    }
  }

  SourceConfig config_;
  HttpClient http_;
};

}  // namespace

std::vector<double> prometheus_values(long http_status, std::string_view body) {
  const Json data = checked_answer(http_status, body);
  const std::string type = data["resultType"].text().value_or("missing");
  if (type == "scalar") return {figure_at(data, "/result/1")};
  if (type != "vector") {
    throw Error("the result is {}, not an instant vector or a scalar", printable(type));
  }
  std::vector<double> values;
  for (const Json& series : data["result"].items()) values.push_back(figure_at(series, "/value/1"));
  if (values.empty()) throw Error("no series matches");
  return values;
}

std::string prometheus_age_query(const std::vector<std::string>& queries, Seconds max_age) {
  std::vector<std::string> terms;
  for (const std::string& query : queries) add_selectors(query, terms);
  std::sort(terms.begin(), terms.end());
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  if (terms.empty()) return "";
  // "or" keeps one series for each set of labels, so each term gets a label of its own.
  int number = 0;
  for (std::string& term : terms) {
    term = fmt::format(R"(label_replace({}, "n", "{}", "", ""))", oldest_sample(term, max_age),
                       ++number);
  }
  return fmt::format("time() - min({})", join(terms, " or "));
}

std::unique_ptr<Source> make_prometheus_source(const SourceConfig& config) {
  return std::make_unique<PrometheusSource>(config);
}

}  // namespace iogate

#include "monitor/sources/combine.hpp"

#include <algorithm>
#include <cmath>

#include "common/util/text.hpp"

namespace iogate {
namespace {

/// A problem may quote a reply, and has to fit in a line of the log and of the status.
constexpr std::size_t kProblemLimit = 240;

/// A figure of which only a lower bound may be known.
struct LowerBound {
  std::optional<double> least;
  bool exact = true;

  void raise_to(const LowerBound& other, double optimum) {
    if (other.least) least = std::max(least.value_or(0), *other.least / optimum);
    exact = exact && other.exact;
  }
  std::optional<double> value() const {
    return exact && least && std::isfinite(*least) ? least : std::nullopt;
  }
};

/// No threshold is higher, and an absurd figure then still prints as a short one.
std::optional<double> at_most(std::optional<double> figure, double most) {
  return figure > most ? most : figure;
}

LowerBound of(std::optional<double> figure) { return {figure, figure.has_value()}; }

bool reports_load(const SourceConfig& source, const Figures& figures) {
  return figures.load || figures.empty() || source.select.load ||
         (source.kind == SourceKind::kCgroup && source.optimum.load);
}

LowerBound server_load(const SourceConfig& source, const Figures& figures) {
  LowerBound load;
  const Optimum& optimum = source.optimum;
  if (reports_load(source, figures)) load.raise_to(of(figures.load), optimum.load.value_or(1));
  if (optimum.throughput) load.raise_to(of(figures.throughput), *optimum.throughput);
  if (optimum.streams) load.raise_to(of(figures.streams), *optimum.streams);
  return load;
}

/// Servers that may be missing are taken to be like the others.
LowerBound total(const std::vector<Figures>& servers, std::optional<double> Figures::*figure,
                 std::size_t needed) {
  std::vector<double> values;
  for (const Figures& server : servers) {
    if (const std::optional<double>& value = server.*figure) values.push_back(*value);
  }
  if (values.empty()) return {std::nullopt, false};
  if (values.size() < needed) return {sum_of(values), false};
  return {combined(values, Combine::mean()) * static_cast<double>(servers.size()), true};
}

LowerBound joint_load(const MonitorConfig& config, const std::vector<Figures>& servers,
                      std::size_t needed) {
  std::vector<double> exact;
  std::vector<double> bounds;
  std::size_t failed = 0;
  for (std::size_t i = 0; i < servers.size(); ++i) {
    const LowerBound load = server_load(config.sources[i], servers[i]);
    if (!load.exact) ++failed;
    if (load.least || !load.exact) bounds.push_back(load.least.value_or(0));
    if (const std::optional<double> value = load.value()) exact.push_back(*value);
  }
  if (servers.size() - failed < needed) return {combined(bounds, config.combine), false};
  if (exact.empty()) return {};
  if (config.combine.adds) exact.resize(exact.size() + failed, combined(exact, Combine::mean()));
  return {combined(config.combine == Combine{} ? bounds : exact, config.combine), true};
}

std::string first_problem(const MonitorConfig& config, const std::vector<Figures>& servers) {
  std::string problem;
  int others = 0;
  for (std::size_t i = 0; i < servers.size(); ++i) {
    if (servers[i].problem.empty()) continue;
    const std::string& name = config.sources[i].name;
    if (problem.empty()) {
      problem = public_text(name.empty() ? servers[i].problem : name + ": " + servers[i].problem);
    } else {
      ++others;
    }
  }
  return others == 0 ? problem : fmt::format("{} (and {} more)", problem, others);
}

std::string without_secrets(std::string_view word) {
  const std::size_t query = word.find('?');
  if (query != std::string_view::npos && query + 1 < word.size()) word = word.substr(0, query);
  const std::size_t scheme = word.find("://");
  const std::size_t user = word.rfind('@');
  if (user == std::string_view::npos || scheme > user) return std::string(word);
  return fmt::format("{}://{}", word.substr(0, scheme), word.substr(user + 1));
}

}  // namespace

Figures combine_sources(const MonitorConfig& config, const std::vector<Figures>& sources,
                        double high) {
  std::vector<Figures> servers = sources;
  for (std::size_t i = 0; i < servers.size(); ++i) {
    if (auto& throughput = servers[i].throughput) *throughput *= config.sources[i].throughput_unit;
  }
  const std::size_t needed =
      config.min_servers ? static_cast<std::size_t>(*config.min_servers) : servers.size();
  const LowerBound throughput = total(servers, &Figures::throughput, needed);
  const LowerBound streams = total(servers, &Figures::streams, needed);
  LowerBound load = joint_load(config, servers, needed);
  if (config.optimum.throughput) load.raise_to(throughput, *config.optimum.throughput);
  if (config.optimum.streams) load.raise_to(streams, *config.optimum.streams);

  std::string problem = first_problem(config, servers);
  if (problem.empty() && !load.exact) problem = "a figure that an Optimal key scales is not read";
  load.exact = load.exact || load.least >= high;
  std::optional<Time> stale_since;
  std::string warning;
  for (const Figures& server : servers) {
    stale_since = std::max(stale_since, server.stale_since);
    if (warning.empty()) warning = public_text(server.warning);
  }
  return {at_most(load.value(), 1e6),
          at_most(throughput.value(), 1e15),
          at_most(streams.value(), 1e9),
          problem,
          stale_since,
          warning};
}

Gaps count_gaps(const MonitorConfig& config, const std::vector<Figures>& sources) {
  Gaps gaps;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Figures& source = sources[i];
    if (!source.throughput) ++gaps.throughput;
    if (!source.streams) ++gaps.streams;
    if (!server_load(config.sources[i], source).exact ||
        (config.optimum.throughput && !source.throughput) ||
        (config.optimum.streams && !source.streams)) {
      ++gaps.load;
    }
  }
  return gaps;
}

std::string public_text(std::string_view text) {
  std::vector<std::string> words;
  for (const std::string_view word : split(trim(text).substr(0, 4 * kProblemLimit), ' ')) {
    words.push_back(without_secrets(word));
  }
  return printable(join(words, " "), kProblemLimit);
}

}  // namespace iogate

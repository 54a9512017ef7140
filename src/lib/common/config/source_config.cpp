#include "common/config/source_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr double kTiny = 1e-9;
constexpr double kHuge = 1e18;
constexpr double kDay = 86400;

/// A server's line, which takes the keys that it lacks from its resource's line.
class Lines {
 public:
  Lines(Record& own, Record& inherited) : own_(own), inherited_(inherited) {}

  /// The line that has the key, or else the server's.
  Record& of(std::string_view key) {
    const bool inherits = inherited_.text(key).has_value();
    return own_.text(key) || !inherits ? own_ : inherited_;
  }
  std::optional<std::string> text(std::string_view key) { return of(key).text(key); }
  std::optional<Seconds> seconds(std::string_view key, double least) {
    return of(key).seconds(key, least, kDay);
  }
  std::string required(std::string_view key) {
    std::string value = text(key).value_or("");
    if (value.empty()) {
      own_.fail(key, fmt::format("Monitor={} needs {}", text("Monitor").value_or(""), key));
    }
    return value;
  }

 private:
  Record& own_;
  Record& inherited_;
};

/// A number of bytes with an optional unit: 500M, 1.5GB/s, 64MiB.
std::optional<double> read_bytes(Record& line, std::string_view key) {
  const std::optional<std::string> value = line.text(key);
  if (!value) return std::nullopt;
  std::string_view rest = *value;
  const auto drop = [&rest](std::string_view suffix) {
    const bool found = rest.ends_with(suffix);
    if (found) rest.remove_suffix(suffix.size());
    return found;
  };
  drop("/s");
  drop("B");
  const double base = drop("i") ? 1024 : 1000;
  double unit = 1;
  const std::size_t power = std::string_view("kmgt").find(rest.empty() ? '?' : lower(rest).back());
  if (power != std::string_view::npos) {
    unit = std::pow(base, static_cast<double>(power + 1));
    rest.remove_suffix(1);
  }
  const std::optional<double> number = rest.empty() && unit > 1 ? 1 : parse_number(trim(rest));
  if (!number || *number < 0 || *number * unit > kHuge) {
    line.fail(key, fmt::format("{}={} is not a number of bytes, such as 500M, 1.5G or 64Mi", key,
                               printable(*value)));
  }
  return *number * unit;
}

std::optional<double> read_rate(Record& line, std::string_view key) {
  const std::optional<double> rate = read_bytes(line, key);
  if (rate && *rate < kTiny) line.fail(key, fmt::format("{} must be more than 0", key));
  return rate;
}

Optimum read_optimum(Record& line) {
  return {line.number("OptimalLoad", kTiny, kHuge), read_rate(line, "OptimalThroughput"),
          line.number("OptimalStreams", kTiny, kHuge)};
}

Combine read_combine(Record& line) {
  const std::string how = lower(line.text("Combine").value_or("max"));
  if (how == "max") return {};
  if (how == "mean") return Combine::mean();
  if (how == "sum") return Combine::sum();
  if (how == "median") return {0.5};
  const std::optional<double> percent =
      how.starts_with('p') ? parse_number(how.substr(1)) : std::nullopt;
  if (!percent || *percent < 1 || *percent > 100) {
    line.fail(
        "Combine",
        fmt::format("Combine={} must be max, mean, sum, median or a percentile from p1 to p100",
                    printable(how)));
  }
  return {*percent / 100};
}

/// The message never quotes the URL, which may hold a token.
std::string read_url(Lines& lines, const std::vector<std::string>& schemes) {
  std::string url = lines.required("Url");
  const auto starts = [&url](const std::string& scheme) {
    return istarts_with(url, scheme) && url.size() > scheme.size();
  };
  if (std::none_of(schemes.begin(), schemes.end(), starts)) {
    lines.of("Url").fail("Url", "Url must start with " + join(schemes, " or "));
  }
  return url;
}

void read_web_address(Lines& lines, SourceConfig& source) {
  std::vector<std::string> schemes{"http://", "https://"};
  if (source.kind != SourceKind::kPrometheus) schemes.emplace_back("file://");
  source.url = read_url(lines, schemes);
  source.http = {lines.text("TokenFile"), lines.text("CaFile"), lines.text("CaDir"),
                 lines.text("CertFile"), lines.text("KeyFile")};
}

Selectors read_pointers(Lines& lines) {
  const auto pointer = [&lines](std::string_view key) {
    std::optional<std::string> value = lines.text(key);
    if (value && !value->empty() && !value->starts_with('/')) {
      lines.of(key).fail(key, fmt::format("{} is a JSON Pointer, so it starts with '/'", key));
    }
    return value;
  };
  return {pointer("LoadPath"), pointer("ThroughputPath"), pointer("StreamsPath"),
          pointer("BytesPath"), pointer("TimePath")};
}

Selectors read_expressions(Lines& lines, std::string_view suffix) {
  const auto text = [&](std::string_view figure) {
    return lines.text(fmt::format("{}{}", figure, suffix));
  };
  Selectors select{text("Load"), text("Throughput"), text("Streams"), {}, {}};
  if (!select.any_figure()) {
    lines.of("Monitor").fail("Monitor",
                             fmt::format("set Load{0}, Throughput{0} or Streams{0}", suffix));
  }
  return select;
}

std::vector<std::string> read_command(Lines& lines) {
  std::vector<std::string> words = split_words(lines.required("Command"));
  if (words.empty()) lines.of("Command").fail("Command", "Command is blank or has an open quote");
  return words;
}

void read_kind_keys(Lines& lines, SourceConfig& source) {
  switch (source.kind) {
    case SourceKind::kJson:
      read_web_address(lines, source);
      source.select = read_pointers(lines);
      break;
    case SourceKind::kCommand:
      source.command = read_command(lines);
      source.select = read_pointers(lines);
      break;
    case SourceKind::kPrometheus:
      read_web_address(lines, source);
      source.select = read_expressions(lines, "Query");
      source.select.time = lines.text("AgeQuery");
      break;
    case SourceKind::kMetrics:
      read_web_address(lines, source);
      source.select = read_expressions(lines, "Metric");
      break;
    case SourceKind::kXrootd:
      source.url = read_url(lines, {"root://", "roots://", "xroot://", "xroots://"});
      break;
    case SourceKind::kDcache:
      read_web_address(lines, source);
      source.queues = lines.of("Queues").list("Queues");
      break;
    case SourceKind::kCgroup:
      source.cgroup = lines.required("Cgroup");
      source.cgroup_load = lines.of("CgroupLoad")
                               .choice<CgroupLoad>("CgroupLoad", {"io", "cpu"})
                               .value_or(CgroupLoad::kIo);
      break;
  }
}

SourceConfig read_source(Lines lines) {
  SourceConfig source;
  if (iequals(lines.text("Monitor").value_or(""), "nodes"))
    lines.of("Monitor").fail("Monitor", "Monitor=nodes takes no ServerName line");
  const std::optional<SourceKind> kind = lines.of("Monitor").choice<SourceKind>(
      "Monitor",
      {"json", "command", "prometheus", "metrics", "xrootd", "dcache", "cgroup", "nodes"});
  if (!kind)
    lines.of("Monitor").fail("Monitor", "a server needs Monitor, here or on its SE's line");
  source.kind = *kind;
  read_kind_keys(lines, source);
  source.throughput_unit = read_rate(lines.of("ThroughputUnit"), "ThroughputUnit").value_or(1);
  source.combine = read_combine(lines.of("Combine"));
  source.timeout = lines.seconds("Timeout", 0.1);
  const Seconds usual_renewal{source.kind == SourceKind::kDcache ? 60 : 0};
  source.renewed_every =
      lines.of("RenewedEvery").seconds("RenewedEvery", 0, 600).value_or(usual_renewal);
  source.max_age = lines.seconds("MaxAge", 0);
  source.rate_window = lines.seconds("RateWindow", 0).value_or(Seconds(0));
  return source;
}

/// Whether the source's figures, scaled by `optimum`, can give a load.
bool gives_load(const SourceConfig& source, const Optimum& optimum) {
  if (optimum.throughput || optimum.streams) return true;
  if (source.kind == SourceKind::kXrootd) return false;
  if (source.kind == SourceKind::kCgroup) return optimum.load.has_value();
  return source.select.load || !source.select.any_figure();
}

/// Thresholds with no load to compare would leave the resource on its fallback budget for ever.
void require_load(Record& line, const MonitorConfig& monitor) {
  for (const SourceConfig& source : monitor.sources) {
    if (gives_load(source, source.optimum) || gives_load(source, monitor.optimum)) continue;
    line.fail("Monitor",
              fmt::format("this monitor gives no load: set {} or OptimalThroughput to "
                          "say what load 1.0 is, or use Controller=auto",
                          source.kind == SourceKind::kCgroup ? "OptimalLoad" : "OptimalStreams"));
  }
}

/// The resource's line only gives defaults, though it may look like one more server.
void require_url_in_use(Record& line, const MonitorConfig& monitor) {
  const std::optional<std::string> url = line.text("Url");
  const auto polls_it = [&url](const SourceConfig& source) { return source.url == url; };
  if (url && std::none_of(monitor.sources.begin(), monitor.sources.end(), polls_it)) {
    line.fail("Url", "nothing would poll this Url; remove it or give it a ServerName line");
  }
}

void reject_optimum(Record& line) {
  for (const char* key : {"OptimalLoad", "OptimalThroughput", "OptimalStreams"}) {
    if (!line.text(key)) continue;
    line.fail(key, fmt::format("{} needs a Monitor that reads the server, such as xrootd; without "
                               "one, remove it, or set Slots for a fixed budget",
                               key));
  }
}

std::optional<ListenAddress> read_listen(Record& globals) {
  const std::optional<std::string> value = globals.text("Listen");
  if (!value) return std::nullopt;
  const std::size_t colon = value->rfind(':');
  const bool bare = colon == std::string::npos;
  std::string host = bare ? "127.0.0.1" : value->substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const double port = parse_number(bare ? *value : value->substr(colon + 1)).value_or(0);
  if (port < 1 || port > 65535 || port != std::floor(port)) {
    globals.fail("Listen", "Listen is PORT or ADDRESS:PORT, with a port from 1 to 65535");
  }
  return ListenAddress{host.empty() ? "0.0.0.0" : host, static_cast<int>(port)};
}

}  // namespace

MonitorConfig read_monitor_config(Record& line, const std::vector<Record*>& servers,
                                  ControllerKind controller) {
  MonitorConfig monitor;
  if (servers.empty()) {
    if (iequals(line.text("Monitor").value_or(""), "nodes")) {
      reject_optimum(line);
      return {.nodes = NodesRole::kMonitor};
    }
    const bool has_url = line.text("Url").has_value();
    if (has_url && !line.text("Monitor")) line.fail("Url", "Url needs Monitor, such as json");
    if (!has_url && iequals(line.text("Monitor").value_or("none"), "none")) {
      reject_optimum(line);
      return monitor;
    }
    monitor.sources.push_back(read_source({line, line}));
  }
  for (Record* server : servers) {
    SourceConfig& source = monitor.sources.emplace_back(read_source({*server, line}));
    source.name = server->text("ServerName").value_or("");
    source.optimum = read_optimum(*server);
  }
  require_url_in_use(line, monitor);
  monitor.optimum = read_optimum(line);
  for (SourceConfig& source : monitor.sources) {
    if (!source.optimum.load) source.optimum.load = monitor.optimum.load;
    source.needs_throughput = source.optimum.throughput || monitor.optimum.throughput ||
                              controller == ControllerKind::kAuto;
  }
  monitor.combine = read_combine(line);
  monitor.min_servers = line.integer("MinServers", 1, static_cast<int>(monitor.sources.size()));
  if (controller == ControllerKind::kThreshold) require_load(line, monitor);
  return monitor;
}

ServiceConfig read_service_config(Record& globals) {
  ServiceConfig service;
  service.listen = read_listen(globals);
  service.metrics_file = globals.text("MetricsFile");
  service.history_interval = globals.seconds("HistoryInterval", 0.1, kDay);
  if (const std::optional<double> size = read_bytes(globals, "HistorySize")) {
    service.history_size = static_cast<std::size_t>(*size);
  }
  service.record_size = read_bytes(globals, "RecordSize").value_or(service.record_size);
  if (service.record_size < 1e6) globals.fail("RecordSize", "RecordSize must be at least 1M");
  service.record_age = globals.seconds("RecordMaxAge", 1, 3660 * kDay);
  service.incident_command = globals.command("IncidentCommand");
  return service;
}

}  // namespace iogate

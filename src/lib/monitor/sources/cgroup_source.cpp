#include <libcgroup.h>

#include <array>

#include "monitor/sources/formats.hpp"
#include "monitor/sources/samples.hpp"
#include "util/text.hpp"

namespace iogate {
namespace {

constexpr double kMicrosecond = 1e-6;
constexpr double kNanosecond = 1e-9;

/// Every mounted controller. Each leads libcgroup to one hierarchy, v1 or v2.
std::vector<std::string> mounted_controllers() {
  if (const int error = cgroup_init()) throw Error("libcgroup: {}", cgroup_strerror(error));
  std::vector<std::string> names;
  void* handle = nullptr;
  cgroup_mount_point mount{};
  for (int end = cgroup_get_controller_begin(&handle, &mount); end == 0;
       end = cgroup_get_controller_next(&handle, &mount)) {
    names.emplace_back(mount.name);
  }
  cgroup_get_controller_end(&handle);
  return names;
}

/// From the first hierarchy in which the group has that file, with `part` in it.
std::optional<std::string> read_group_file(const std::string& group, std::string file,
                                           std::string_view part) {
  static const std::vector<std::string> controllers = mounted_controllers();
  for (const std::string& controller : controllers) {
    void* handle = nullptr;
    std::array<char, 512> line{};
    std::string text;
    int end = cgroup_read_value_begin(controller.c_str(), group.c_str(), file.data(), &handle,
                                      line.data(), line.size());
    for (; end == 0; end = cgroup_read_value_next(&handle, line.data(), line.size())) {
      text.append(trim(line.data())).push_back('\n');
    }
    if (handle != nullptr) cgroup_read_value_end(&handle);
    if (!text.empty() && text.find(part) != std::string::npos) return text;
  }
  return std::nullopt;
}

/// The numbers that follow `key` where it starts a word.
std::vector<double> values_after(std::string_view text, const std::string& key) {
  std::vector<double> values;
  for (std::size_t at = 0; (at = text.find(key, at)) != std::string_view::npos;) {
    const bool starts_word = at == 0 || text[at - 1] == ' ' || text[at - 1] == '\n';
    at += key.size();
    const std::string_view value = text.substr(at, text.find_first_of(" \n", at) - at);
    if (starts_word) values.push_back(parse_figure(value));
  }
  return values;
}

class CgroupSource : public Source {
 public:
  explicit CgroupSource(const SourceConfig& config)
      : config_(config), bytes_(config.rate_window), busy_(config.rate_window) {}

  Figures read(const Poll& /*poll*/) override {
    if (!file("cgroup.stat") && !file("notify_on_release")) {
      throw Error("there is no cgroup {}", config_.cgroup);
    }
    Gatherer figures;
    if (config_.optimum.load) {
      figures.take(&Figures::load, "CgroupLoad",
                   [this] { return busy_.update(busy_seconds(), steady_now()); });
    }
    const std::optional<double> bytes = io_bytes();
    if (bytes || config_.needs_throughput || !config_.optimum.load) {
      figures.take(&Figures::throughput, "throughput", [&] {
        if (!bytes) throw Error("no block IO has been counted for {}", config_.cgroup);
        return bytes_.update(*bytes, steady_now());
      });
    }
    return figures.finish();
  }

 private:
  std::optional<std::string> file(const char* name, std::string_view part = "") const {
    return read_group_file(config_.cgroup, name, part);
  }

  std::optional<double> io_bytes() const {
    std::optional<std::string> text = file("io.stat");
    if (!text) text = file("blkio.throttle.io_service_bytes_recursive");
    return cgroup_io_bytes(text.value_or(""));
  }

  double busy_seconds() const {
    if (config_.cgroup_load == CgroupLoad::kIo) {
      if (const auto pressure = file("io.pressure")) return cgroup_stall_seconds(*pressure);
      throw Error("{} has no io.pressure, which needs cgroup v2 and PSI", config_.cgroup);
    }
    if (const auto usage = file("cpuacct.usage")) return parse_figure(*usage) * kNanosecond;
    if (const auto usage = file("cpu.stat", "usage_usec ")) {
      return sum_of(values_after(*usage, "usage_usec ")) * kMicrosecond;
    }
    throw Error("no CPU time is counted for {}", config_.cgroup);
  }

  SourceConfig config_;
  Rate bytes_;
  Rate busy_;
};

}  // namespace

std::optional<double> cgroup_io_bytes(std::string_view text) {
  std::optional<double> bytes;
  for (const char* key : {"rbytes=", "wbytes=", "Read ", "Write "}) {
    for (const double value : values_after(text, key)) bytes = bytes.value_or(0) + value;
  }
  return bytes;
}

double cgroup_stall_seconds(std::string_view text) {
  const std::vector<double> totals = values_after(text, "total=");
  if (!text.starts_with("some ") || totals.empty()) throw Error("io.pressure has no total");
  return totals[0] * kMicrosecond;
}

std::unique_ptr<Source> make_cgroup_source(const SourceConfig& config) {
  return std::make_unique<CgroupSource>(config);
}

}  // namespace iogate

#include "common/util/text.hpp"
#include "monitor/sources/formats.hpp"
#include "monitor/sources/samples.hpp"
#include "node/cgroup/access.hpp"
#include "node/cgroup/io_bytes.hpp"
#include "node/proc/proc.hpp"

namespace iogate {
namespace {

constexpr double kMicrosecond = 1e-6;
constexpr double kNanosecond = 1e-9;

/// From the first hierarchy in which the group has that file, with `part` in it.
std::optional<std::string> read_group_file(const std::string& group, const std::string& file,
                                           std::string_view part) {
  static const std::vector<std::string> controllers = cgroups::mounted_controllers();
  for (const std::string& controller : controllers) {
    std::optional<std::string> text = cgroups::Group{controller, group}.read(file);
    if (text && text->find(part) != std::string::npos) return text;
  }
  return std::nullopt;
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
    return cgroups::io_bytes(text.value_or(""));
  }

  double busy_seconds() const {
    if (config_.cgroup_load == CgroupLoad::kIo) {
      if (const auto pressure = file("io.pressure")) return cgroup_stall_seconds(*pressure);
      throw Error("{} has no io.pressure, which needs cgroup v2 and PSI", config_.cgroup);
    }
    if (const auto usage = file("cpuacct.usage")) return parse_figure(*usage) * kNanosecond;
    if (const auto usage = file("cpu.stat", "usage_usec ")) {
      return node::number_after(*usage, "usage_usec ").value_or(0) * kMicrosecond;
    }
    throw Error("no CPU time is counted for {}", config_.cgroup);
  }

  SourceConfig config_;
  Rate bytes_;
  Rate busy_;
};

}  // namespace

double cgroup_stall_seconds(std::string_view text) {
  const std::optional<double> total = node::number_after(text, "total=");
  if (!text.starts_with("some ") || !total) throw Error("io.pressure has no total");
  return checked_figure(*total) * kMicrosecond;
}

std::unique_ptr<Source> make_cgroup_source(const SourceConfig& config) {
  return std::make_unique<CgroupSource>(config);
}

}  // namespace iogate

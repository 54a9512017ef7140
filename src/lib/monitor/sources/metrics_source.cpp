#include "monitor/sources/fetch.hpp"
#include "monitor/sources/metric.hpp"

namespace iogate {
namespace {

class MetricsSource : public Source {
 public:
  explicit MetricsSource(const SourceConfig& config) : config_(config), fetcher_(config) {}

  Figures read(const Poll& poll) override {
    const Page page = fetcher_.fetch(poll);
    Gatherer gatherer;
    std::string warning;
    const auto take = [&](std::optional<double> Figures::*figure, std::string_view key,
                          const std::optional<std::string>& selector, Combine how) {
      if (!selector) return;
      gatherer.take(figure, key, [&] {
        Metric& metric = metrics_.try_emplace(key, *selector, config_.rate_window).first->second;
        const std::vector<double> values =
            metric.values(page.text, page.written, config_.max_age_or(poll.stale_after));
        if (warning.empty()) warning = metric.warning();
        return combined(values, how);
      });
    };
    take(&Figures::load, "LoadMetric", config_.select.load, config_.combine);
    take(&Figures::throughput, "ThroughputMetric", config_.select.throughput, Combine::sum());
    take(&Figures::streams, "StreamsMetric", config_.select.streams, Combine::sum());
    Figures figures = gatherer.finish();
    figures.warning = warning;
    return figures;
  }

 private:
  SourceConfig config_;
  Fetcher fetcher_;
  /// By the key of the setting.
  std::map<std::string_view, Metric> metrics_;
};

}  // namespace

std::unique_ptr<Source> make_metrics_source(const SourceConfig& config) {
  return std::make_unique<MetricsSource>(config);
}

}  // namespace iogate

#include <exception>
#include <map>
#include <utility>

#include "monitor/sources/exposition.hpp"
#include "monitor/sources/fetch.hpp"

namespace iogate {
namespace {

/// The series behind one figure.
class Metric {
 public:
  /// One value a series. A counter that has just appeared joins with its second sample.
  std::vector<double> values(const std::string& selector, const Page& page, Seconds window,
                             Seconds max_age) {
    const std::vector<Series> found = SeriesSelector(selector).select(page.text);
    std::map<std::string, Track> known = std::exchange(tracks_, {});
    std::vector<double> values;
    std::exception_ptr problem;
    for (const Series& series : found) {
      const auto old = known.find(series.id);
      Track& track = tracks_[series.id] =
          old != known.end() ? old->second : Track{Rate(window), {}};
      // After a restart every counter needs its new base, so one failure does not end the loop.
      try {
        const Time taken =
            series.time ? track.freshness.require(*series.time, max_age) : page.written;
        values.push_back(series.is_counter ? track.rate.update(series.value, taken) : series.value);
      } catch (const FirstSample&) {
        continue;
      } catch (const Error&) {
        problem = std::current_exception();
      }
    }
    if (problem) std::rethrow_exception(problem);
    if (values.empty() || (known.empty() && values.size() < found.size())) throw FirstSample();
    return values;
  }

 private:
  struct Track {
    Rate rate{Seconds(0)};
    Freshness freshness;
  };

  std::map<std::string, Track> tracks_;
};

class MetricsSource : public Source {
 public:
  explicit MetricsSource(const SourceConfig& config) : config_(config), fetcher_(config) {}

  Figures read(const Poll& poll) override {
    const Page page = fetcher_.fetch(poll);
    const auto values = [&](Metric& metric, const std::string& selector) {
      return metric.values(selector, page, config_.rate_window,
                           config_.max_age_or(poll.stale_after));
    };
    Gatherer figures;
    if (const auto& selector = config_.select.load) {
      figures.take(&Figures::load, "LoadMetric",
                   [&] { return combined(values(load_, *selector), config_.combine); });
    }
    if (const auto& selector = config_.select.throughput) {
      figures.take(&Figures::throughput, "ThroughputMetric",
                   [&] { return sum_of(values(throughput_, *selector)); });
    }
    if (const auto& selector = config_.select.streams) {
      figures.take(&Figures::streams, "StreamsMetric",
                   [&] { return sum_of(values(streams_, *selector)); });
    }
    return figures.finish();
  }

 private:
  SourceConfig config_;
  Fetcher fetcher_;
  Metric load_;
  Metric throughput_;
  Metric streams_;
};

}  // namespace

std::unique_ptr<Source> make_metrics_source(const SourceConfig& config) {
  return std::make_unique<MetricsSource>(config);
}

}  // namespace iogate

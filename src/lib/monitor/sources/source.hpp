#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/config/source_config.hpp"
#include "common/util/error.hpp"

namespace iogate {

/// The longest reply that any source may give, so that an endless one cannot use up the memory.
constexpr std::size_t kReplyLimit = std::size_t{16} << 20;

/// What a source or a resource reports. What is unknown is empty, never 0.
struct Figures {
  std::optional<double> load;
  /// Bytes per second.
  std::optional<double> throughput;
  std::optional<double> streams;
  /// Why a figure that was asked for is missing.
  std::string problem;
  /// When the source's data became too old, if that is why a figure is missing.
  std::optional<Time> stale_since{};
  /// Why figures that are there may not mean what the admin thinks.
  std::string warning{};

  bool empty() const { return !load && !throughput && !streams; }
};

/// For each figure of a resource, how many of its sources did not give their part.
struct Gaps {
  int load = 0;
  int throughput = 0;
  int streams = 0;
};

struct Reading {
  Figures figures;
  Time taken;
  Gaps gaps{};
};

/// The limits of one poll.
struct Poll {
  Time deadline;
  /// The age at which figures are stale, unless the source has its own MaxAge.
  Seconds stale_after;
  const std::atomic<bool>& cancelled;
};

/// Nothing is wrong, but a rate needs one more sample.
class FirstSample : public Error {
 public:
  FirstSample() : Error("waiting for a second sample of a counter") {}
};

/// The source answers, but its data is older than MaxAge.
class StaleData : public Error {
 public:
  StaleData(std::string_view message, Time since) : Error("{}", message), since_(since) {}
  /// When the data reached that age.
  Time since() const { return since_; }

 private:
  Time since_;
};

class Source {
 public:
  virtual ~Source() = default;
  /// The figures in the source's own scale. Throws if there are none.
  virtual Figures read(const Poll& poll) = 0;
};

std::unique_ptr<Source> make_json_source(const SourceConfig& config);
std::unique_ptr<Source> make_prometheus_source(const SourceConfig& config);
std::unique_ptr<Source> make_metrics_source(const SourceConfig& config);
std::unique_ptr<Source> make_xrootd_source(const SourceConfig& config);
std::unique_ptr<Source> make_dcache_source(const SourceConfig& config);
std::unique_ptr<Source> make_cgroup_source(const SourceConfig& config);
std::unique_ptr<Source> make_source(const SourceConfig& config);

/// Reads a figure from a reply's text. Throws unless it is finite and not negative.
double parse_figure(std::string_view text);
double checked_figure(double value);

/// Both take at least one value.
double sum_of(const std::vector<double>& values);
double combined(std::vector<double> loads, Combine how);

/// Gathers figures one by one, so that a bad one does not take the good ones with it.
class Gatherer {
 public:
  /// `key` names the setting in the problem.
  template <typename Read>
  void take(std::optional<double> Figures::*figure, std::string_view key, Read read) {
    try {
      figures_.*figure = checked_figure(read());
    } catch (const FirstSample&) {
      first_sample_ = true;
    } catch (const StaleData& error) {
      figures_.stale_since = error.since();
      note(key, error);
    } catch (const Error& error) {
      note(key, error);
    }
  }

  /// Throws FirstSample if a rate is all that is lacking.
  Figures finish() const {
    if (first_sample_ && figures_.problem.empty()) throw FirstSample();
    return figures_;
  }

 private:
  void note(std::string_view key, const Error& error) {
    if (figures_.problem.empty()) figures_.problem = fmt::format("{}: {}", key, error.what());
  }

  Figures figures_;
  bool first_sample_ = false;
};

}  // namespace iogate

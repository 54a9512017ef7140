#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "common/config/last_good.hpp"

#include "plugin/ctld/site.hpp"

namespace iogate::ctld {

/// The configuration in force.
struct Setup {
  /// Never null. With no good configuration it is empty, and so holds nothing.
  std::shared_ptr<const Site> site = std::make_shared<Site>(Config{}, UnixNames{});
  Mode mode = Mode::kEnforce;
  bool is_configured = false;
  /// A newer one is being read.
  bool is_loading = false;
  std::string problem;
};

/// Reads iogate.conf and looks up the users and groups that it names. Either may be slow, so after
/// the first time it is done on a thread of its own.
class SiteLoader {
 public:
  /// Needs the configuration read lock, or a controller that is still starting.
  static ConfigSource current_source();

  /// Keeps the last good configuration if this one is bad. Only one thread at a time may call it.
  void load(const ConfigSource& source);
  /// Returns at once. A mode that holds no job takes effect now, and needs no file.
  void request(ConfigSource source);
  /// The thread's step.
  void work();

  std::shared_ptr<const Setup> setup() const;

 private:
  void publish(Setup next);

  mutable std::mutex mutex_;
  std::condition_variable requested_;
  std::optional<ConfigSource> request_;
  std::shared_ptr<const Setup> setup_ = std::make_shared<Setup>();
};

}  // namespace iogate::ctld

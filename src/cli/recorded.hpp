#pragma once

#include <optional>
#include <string>

#include "cli/command.hpp"
#include "tools/report/report.hpp"

namespace iogate {

/// The options by which a command chooses a part of the monitor's history.
struct Recorded {
  std::optional<std::string> history, config, storage;
  std::optional<double> hours;

  void define(Command& command);
  /// Of every SE unless `storage` is set.
  report::Report read() const;
};

/// A time as Slurm writes it, or a duration that means so long ago. One without a date is the
/// latest that has passed. Throws Error, which names the option.
WallTime past_time(std::string_view option, const std::string& text, WallTime now);

}  // namespace iogate

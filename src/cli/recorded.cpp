#include "cli/recorded.hpp"

#include "cli/progress.hpp"
#include "common/config/locate.hpp"
#include "common/util/calendar.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "monitor/publish/history.hpp"

namespace iogate {

void Recorded::define(Command& command) {
  command.option("--history", history, "A history file or state folder (default: StateDir)");
  command.option("--config", config, "iogate.conf, if not the one beside slurm.conf");
  command.option("--storage", storage, "Only this SE");
  command.option("--hours", hours, "Only this many hours before the last record");
}

report::Report Recorded::read() const {
  report::Selection selection{storage, std::nullopt};
  if (hours && !(*hours > 0)) throw UsageError{"--hours must be more than 0"};
  if (hours) selection.last = Seconds(*hours * 3600);
  ProgressLine line;
  const auto progress = [&](double done) { line.show("reading the history", done); };
  return report::from_history(
      read_history(history ? *history : load_site_config(config).state_dir, progress), selection);
}

WallTime past_time(std::string_view option, const std::string& text, WallTime now) {
  if (const std::optional<WallTime> time = parse_time(text, now, Tense::kPast)) return *time;
  if (const std::optional<Seconds> ago = parse_duration(text))
    return std::max(now - *ago, WallTime());
  throw Error("{} {} must be a time such as 03:00, 7d, now-2hours or 2025-03-01", option,
              printable(text));
}

}  // namespace iogate

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "cli/command.hpp"
#include "cli/recorded.hpp"
#include "common/service/job_query.hpp"
#include "common/util/calendar.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/top/directory.hpp"
#include "tools/top/output.hpp"
#include "tools/top/past.hpp"

namespace iogate {
namespace {

using top::Grouping;
using top::View;

/// More often than this, a table cannot be read.
constexpr Seconds kShortestRefresh{1};
/// --at looks at this time, which is the finest that can be written.
constexpr Seconds kMoment{1};
constexpr const char* kOnlyOwn = "PrivateData shows you only your own jobs.";

struct Options {
  std::string by = "job";
  std::optional<std::string> storage;
  std::optional<std::string> service;
  std::optional<std::string> at, since, until;
  std::optional<int> limit;
  std::optional<double> interval;
  bool once = false;
  bool json = false;
};

Grouping grouping_of(const std::string& by) {
  if (by == "job" || by == "jobs") return Grouping::kJob;
  if (by == "user" || by == "users") return Grouping::kUser;
  if (by == "account" || by == "accounts") return Grouping::kAccount;
  throw UsageError{"--by must be job, user or account"};
}

/// As iogate.conf spells it.
std::optional<std::string> storage_of(const Options& options, const Config& config) {
  if (!options.storage || config.resources.empty()) return options.storage;
  const std::optional<ResourceId> id = config.find_resource(*options.storage);
  if (!id) throw Error("no SE is named '{}'", printable(*options.storage));
  return config.resources[*id].name;
}

View look_back(const Options& options, const Config& config) {
  const WallTime now = wall_now();
  WallTime since =
      options.at ? past_time("--at", *options.at, now) : past_time("--since", *options.since, now);
  if (since > now) throw Error("{} is in the future", local_time(since));
  WallTime until = options.until ? past_time("--until", *options.until, now) : now;
  // A time later today has been taken for yesterday's.
  if (options.until && until <= since && until < parse_time("today", now, Tense::kPast) &&
      parse_time(*options.until, now, Tense::kFuture) > now)
    until = now + kMoment;
  if (options.until && until <= since)
    throw Error("--until {} is not after --since {}", local_time(until), local_time(since));
  since = std::min(since, now - kMoment);
  until = options.at ? since + kMoment : std::min(until, now);
  View view = top::look_back(config, {since, until, grouping_of(options.by),
                                      storage_of(options, config), options.limit, options.service});
  if (view.only_own) view.notes.insert(view.notes.begin(), kOnlyOwn);
  return view;
}

class Top {
 public:
  Top(const Options& options, const Config& config)
      : grouping_(grouping_of(options.by)),
        storage_(storage_of(options, config)),
        limit_(options.limit),
        service_(service::locate_service(options.service, config)),
        directory_(config) {}

  Grouping grouping() const { return grouping_; }

  View look() {
    service::JobListing listing = list_jobs(service_);
    const Time asked = steady_now();
    directory_.refresh(listing.jobs);
    if (steady_now() - asked > listing.end.interval / 2) {
      listing = list_jobs(service_);
    }
    View view{make_rows(listing.jobs, directory_.details_of(listing.jobs), grouping_),
              listing.end.interval, listing.end.only_own};
    std::erase_if(view.rows, [this](const top::Row& row) {
      return storage_ && !iequals(row.rates.storage, *storage_);
    });
    if (limit_) view.rows.resize(std::min<std::size_t>(view.rows.size(), *limit_));
    if (listing.end.only_own) {
      view.notes.emplace_back(kOnlyOwn);
    } else if (listing.jobs.empty()) {
      view.notes.emplace_back("No job reports. If some run, see service= in plugstack.conf.");
    }
    if (!directory_.problem().empty()) {
      view.notes.push_back("Names, accounts and weights are missing: " + directory_.problem());
    }
    return view;
  }

 private:
  Grouping grouping_;
  std::optional<std::string> storage_;
  std::optional<int> limit_;
  service::ServiceLocation service_;
  top::DirectoryCache directory_;
};

void print_once(const View& view, Grouping grouping, bool json) {
  if (!json) {
    fmt::print("{}", table(view.rows, grouping));
    for (const std::string& note : view.notes) fmt::print(stderr, "{}\n", note);
    return;
  }
  fmt::print("{}\n", to_json(view, grouping).dump(2));
}

/// As much of the view as fits the terminal without scrolling.
std::string screen(const View& view, Grouping grouping) {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  const std::size_t height = size.ws_row > 0 ? size.ws_row : 24;
  const std::size_t width = size.ws_col > 0 ? size.ws_col : 80;
  // Besides the notes there are the heading, the count of the rest, and the cursor's line.
  const std::size_t room = height - std::min(height, view.notes.size() + 3);
  const std::size_t shown = std::min(room, view.rows.size());
  std::string text = table(std::span(view.rows).first(shown), grouping);
  if (shown < view.rows.size()) text += fmt::format("and {} more\n", view.rows.size() - shown);
  for (const std::string& note : view.notes) text += note + '\n';
  text.pop_back();
  std::string cut;
  for (const std::string_view line : split(text, '\n')) {
    std::size_t end = std::min(width, line.size());
    // A character of several bytes stays whole.
    while (end > 0 && end < line.size() && (line[end] & 0xC0) == 0x80) --end;
    cut.append(line.substr(0, end)) += '\n';
  }
  return cut;
}

/// Returns when the terminal is gone.
void keep_drawing(Top& top, std::optional<double> interval) {
  // Only the first failure is final. Later the monitor may just be restarting.
  View view = top.look();
  std::string text = screen(view, top.grouping());
  for (;;) {
    fmt::print("\033[H\033[J{}", text);
    if (std::fflush(stdout) != 0) return;
    std::this_thread::sleep_for(interval ? Seconds(*interval)
                                         : std::max(view.interval / 2, kShortestRefresh));
    try {
      view = top.look();
      text = screen(view, top.grouping());
    } catch (const Error& error) {
      text = fmt::format("iogate: {}\n", error.what());
    }
  }
}

int run(const Options& options) {
  if (options.limit && *options.limit < 0) throw UsageError{"--limit must not be negative"};
  if (options.interval && (*options.interval < 0.1 || *options.interval > 86400)) {
    throw UsageError{"--interval must be from 0.1 to 86400 seconds"};
  }
  if (options.at && (options.since || options.until))
    throw UsageError{"--at cannot be used with --since or --until"};
  if (options.until && !options.since) throw UsageError{"--until needs --since"};
  if (options.at || options.since) {
    print_once(look_back(options, service::config_if_any()), grouping_of(options.by), options.json);
    return 0;
  }
  Top top(options, service::config_if_any());
  if (options.json || options.once || isatty(STDOUT_FILENO) == 0) {
    print_once(top.look(), top.grouping(), options.json);
    return 0;
  }
  keep_drawing(top, options.interval);
  return 1;
}

void define(Command command) {
  const auto options = std::make_shared<Options>();
  command.option("--by", options->by, "A row for each job (default), user or account");
  command.option("--storage", options->storage, "Only this SE");
  command.option("--at", options->at, "A past moment, such as 03:00, 2h or 2025-03-01T03:00");
  command.option("--since", options->since, "The means from that time on");
  command.option("--until", options->until, "With --since, the end of that time (default: now)");
  command.option("-n,--limit", options->limit, "Only the heaviest rows, this many");
  command.flag("--once", options->once, "Print once, as into a pipe, also in a terminal");
  command.option("--interval", options->interval, "Seconds between refreshes in a terminal");
  command.option("--service", options->service, "HOST:PORT, if not JobService in iogate.conf");
  command.flag("--json", options->json, "Print JSON, once");
  command.run([options] { return run(*options); });
}

const Subcommand kTop("top", "Show which jobs load the storage most, now or in the past", define);

}  // namespace
}  // namespace iogate

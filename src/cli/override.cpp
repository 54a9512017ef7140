#include <algorithm>
#include <array>
#include <memory>

#include "cli/command.hpp"
#include "common/config/locate.hpp"
#include "common/util/calendar.hpp"
#include "common/util/error.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "tools/slurm/orders.hpp"

namespace iogate {
namespace {

struct Options {
  std::string name;
  bool close = false;
  bool open = false;
  bool clear = false;
  std::optional<double> slots;
  std::optional<std::string> user;
  std::optional<std::string> account;
  std::optional<std::string> from;
  std::optional<std::string> duration;
  std::string reason;
  bool json = false;
};

Overrides::Entry entry_for(const std::string& name, const Options& options, WallTime now) {
  using Action = Overrides::Action;
  if (options.slots && !(*options.slots >= 0 && *options.slots <= 1e7))
    throw Error("--slots must be from 0 to 10000000");
  const Action action =
      options.close ? Action::kClose : (options.open ? Action::kOpen : Action::kBudget);
  Overrides::Entry entry{.resource = name,
                         .action = action,
                         .slots = options.slots.value_or(0),
                         .reason = options.reason};
  if (options.user || options.account) {
    entry.action = Action::kLimit;
    entry.party = options.user.value_or(options.account.value_or(""));
    if (trim(entry.party).empty()) throw Error("--user and --account need a name");
    if (entry.party.find(',') != std::string::npos)
      throw Error("give one name; each limit is for one user or account");
    if (options.user) entry.uid = find_uid(entry.party);
    if (options.user && !entry.uid) throw Error("there is no user {}", printable(entry.party));
  }
  if (options.from) {
    entry.from = parse_time(*options.from, now, Tense::kFuture);
    if (!entry.from) {
      throw Error("--from {} must be a time such as now+30minutes, 16:00 or 2025-03-01T08:00",
                  printable(*options.from));
    }
    if (*entry.from + std::chrono::minutes(1) < now)
      throw Error("--from {} is {}, which has passed", printable(*options.from),
                  local_time(*entry.from));
  }
  if (options.duration) {
    const Seconds length = parse_duration(*options.duration).value_or(Seconds(0));
    if (length <= Seconds(0))
      throw Error("--for {} must be a time such as 90s, 30m, 2h, 1d or 1-02:00:00",
                  printable(*options.duration));
    entry.until = entry.from.value_or(now) + length;
  }
  return entry;
}

Overrides change(const Config& config, const Options& options) {
  const std::optional<ResourceId> id = config.find_resource(options.name);
  if (!id && !options.clear) throw Error("iogate.conf defines no {}", printable(options.name));
  const WallTime now = wall_now();
  const Overrides::Entry entry =
      entry_for(id ? config.resources[*id].name : options.name, options, now);
  return edit_overrides(config, [&](Overrides& overrides) {
    if (!options.clear) return overrides.add(entry, now);
    const std::size_t removed = std::erase_if(overrides.entries, [&](const auto& old) {
      return iequals(old.resource, entry.resource) &&
             (entry.party.empty() || old.is_for_same_party(entry));
    });
    if (removed == 0 && !entry.party.empty())
      throw Error("{} has no limit for {}", printable(entry.resource), printable(entry.party));
  });
}

std::vector<std::string> lines_of(const Overrides& overrides, WallTime now) {
  std::vector<std::string> lines;
  lines.reserve(overrides.entries.size());
  for (const Overrides::Entry& entry : overrides.entries)
    lines.push_back(fmt::format("{}: {}", entry.resource, describe(entry, now)));
  return lines;
}

int run(const Options& options) {
  if ((options.user || options.account) && !options.slots && !options.clear)
    throw UsageError{"--user and --account need --slots or --clear"};
  if (options.user && options.account) throw UsageError{"give --user or --account, not both"};
  const std::array chosen{options.close, options.open, options.clear, options.slots.has_value()};
  if (std::count(chosen.begin(), chosen.end(), true) != (options.name.empty() ? 0 : 1)) {
    throw UsageError{"give an SE and one of --close, --open, --slots and --clear"};
  }
  if (options.from && !options.close) throw UsageError{"--from needs --close"};
  const Config config = load_site_config();
  const Overrides before = read_overrides(config);
  const Overrides overrides = options.name.empty() ? before : change(config, options);
  if (const Mode mode = config.settings.mode; mode != Mode::kEnforce && !overrides.entries.empty())
    fmt::print(stderr, "iogate: overrides hold nothing while iogate_mode is {}\n", name_of(mode));
  if (options.json) {
    fmt::print("{}\n", Json::parse(encode_overrides(overrides)).dump(2));
    return 0;
  }
  const WallTime now = wall_now();
  const std::vector<std::string> lines = lines_of(overrides, now);
  if (options.clear) {
    for (const std::string& line : lines_of(before, now)) {
      if (std::ranges::count(lines, line) == 0) fmt::print("Removed {}\n", line);
    }
    const std::string party = options.user.value_or(options.account.value_or(""));
    fmt::print("{}: back to normal{}{}\n", printable(options.name), party.empty() ? "" : " for ",
               printable(party));
  }
  if (lines.empty()) fmt::print("No overrides.\n");
  for (const std::string& line : lines) fmt::print("{}\n", line);
  return 0;
}

const Subcommand kOverride(
    "override", "Close or open an SE, set its budget or limit a user; alone, list the overrides",
    [](Command command) {
      const auto options = std::make_shared<Options>();
      command.option("name", options->name, "The SE or resource");
      command.flag("--close", options->close, "Start no job that is known to use it");
      command.flag("--open", options->open, "Ignore the load; the budget still holds");
      command.option("--slots", options->slots, "Replace the budget, or set the limit");
      command.option("--user", options->user, "Limit only this user");
      command.option("--account", options->account, "Limit only this account");
      command.flag("--clear", options->clear, "Remove all its overrides, or one limit");
      command.option("--from", options->from, "Close at this time, such as now+30minutes or 08:00");
      command.option("--for", options->duration,
                     "End the override after this time, such as 30m or 02:00:00");
      command.option("--reason", options->reason, "Shown to the users whom it concerns");
      command.flag("--json", options->json, "Print JSON");
      command.run([options] { return run(*options); });
    });

}  // namespace
}  // namespace iogate

#include <algorithm>
#include <array>
#include <memory>

#include "cli/command.hpp"
#include "config/locate.hpp"
#include "slurm/orders.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace iogate {
namespace {

struct Options {
  std::string name;
  bool close = false;
  bool open = false;
  bool clear = false;
  std::optional<double> slots;
  std::optional<std::string> duration;
  std::string reason;
  bool json = false;
};

Seconds parse_duration(std::string_view text) {
  constexpr std::string_view kUnits = "smhd";
  constexpr std::array kLengths{1, 60, 3600, 86400};
  const std::size_t unit = text.empty() ? std::string_view::npos : kUnits.find(lower(text).back());
  const bool has_unit = unit != std::string_view::npos;
  const double count = parse_number(text.substr(0, text.size() - (has_unit ? 1 : 0))).value_or(0);
  if (count <= 0)
    throw Error("--for {} must be a time such as 90s, 30m, 2h or 1d", printable(text));
  return Seconds(count * (has_unit ? kLengths.at(unit) : 1));
}

Overrides change(const Config& config, const Options& options) {
  const std::optional<ResourceId> id = config.find_resource(options.name);
  if (!id && !options.clear) throw Error("iogate.conf defines no {}", printable(options.name));
  if (options.slots && !(*options.slots >= 0 && *options.slots <= 1e7))
    throw Error("--slots must be from 0 to 10000000");
  Overrides::Entry entry{
      id ? config.resources[*id].name : options.name, {}, std::nullopt, options.reason};
  if (options.close) entry.order.action = Override::Action::kClose;
  if (options.open) entry.order.action = Override::Action::kOpen;
  if (options.slots) entry.order = {Override::Action::kBudget, *options.slots};
  if (options.duration) entry.until = wall_now() + parse_duration(*options.duration);
  return edit_overrides(config, [&](Overrides& overrides) {
    std::erase_if(overrides.entries,
                  [&](const auto& old) { return iequals(old.resource, entry.resource); });
    if (!options.clear) overrides.entries.push_back(entry);
  });
}

int run(const Options& options) {
  const std::array chosen{options.close, options.open, options.clear, options.slots.has_value()};
  if (std::count(chosen.begin(), chosen.end(), true) != (options.name.empty() ? 0 : 1)) {
    throw UsageError{"give an SE and one of --close, --open, --slots and --clear"};
  }
  const Config config = load_site_config();
  const Overrides overrides =
      options.name.empty() ? read_overrides(config) : change(config, options);
  if (options.json) {
    fmt::print("{}\n", Json::parse(encode_overrides(overrides)).dump(2));
    return 0;
  }
  if (overrides.entries.empty()) fmt::print("No overrides.\n");
  for (const Overrides::Entry& entry : overrides.entries)
    fmt::print("{}: {}\n", entry.resource, describe(entry, wall_now()));
  return 0;
}

const Subcommand kOverride(
    "override", "Close or open an SE, or set its budget; alone, list the overrides",
    [](Command command) {
      const auto options = std::make_shared<Options>();
      command.option("name", options->name, "The SE or resource");
      command.flag("--close", options->close, "Start no IO-bound job");
      command.flag("--open", options->open, "Ignore the load; the budget still holds");
      command.option("--slots", options->slots, "Replace the budget");
      command.flag("--clear", options->clear, "Return to normal");
      command.option("--for", options->duration, "Return to normal after this time, such as 30m");
      command.option("--reason", options->reason, "Shown to every user by iogate status");
      command.flag("--json", options->json, "Print JSON");
      command.run([options] { return run(*options); });
    });

}  // namespace
}  // namespace iogate

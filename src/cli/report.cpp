#include "tools/report/report.hpp"

#include <cstdio>
#include <filesystem>
#include <memory>

#include "cli/recorded.hpp"
#include "common/config/locate.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "common/util/users.hpp"
#include "tools/report/story.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMostSimulationBytes = std::size_t{64} << 20;

struct Options {
  Recorded recorded;
  std::optional<std::string> simulation;
  std::string output = "iogate-report.html";
  bool json = false;
};

report::Report read_simulation(const std::string& path) {
  const std::string text = read_file(path == "-" ? "/dev/stdin" : path, kMostSimulationBytes);
  try {
    return report::from_simulation(without_bom(text));
  } catch (const Error& error) {
    throw Error("{}: {}; --simulation takes the output of iogate simulate --json", path,
                error.what());
  }
}

/// The record of jobs lies beside the history. A history from elsewhere is not this cluster's, so
/// its job service is not asked.
Config config_for(const Recorded& recorded) {
  if (!recorded.history) return load_site_config(recorded.config);
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::absolute(*recorded.history, ignored);
  if (!std::filesystem::is_directory(folder, ignored)) folder = folder.parent_path();
  Config config;
  failure_of([&] { config = load_site_config(recorded.config); });
  if (!std::filesystem::equivalent(folder, config.state_dir, ignored)) config.job_service = {};
  config.state_dir = folder;
  return config;
}

report::Report read_story(const Recorded& recorded) {
  report::Report report = recorded.read();
  const Config config = config_for(recorded);
  const auto ask = [&](const UseByUserQuestion& question) {
    // A job's environment would name a service.
    if (config.job_service.addresses.empty() && !can_read_record(config))
      throw Error("{} has no record.db that you may read", config.state_dir);
    return use_by_user(config, question);
  };
  UserNames names;
  report::add_users(report, config, ask, [&](std::uint32_t uid) { return names.of(uid); });
  return report;
}

/// Writes in place, since the path may be a device or a link into a web server's folder.
void write_page(const std::string& path, const std::string& page) {
  std::FILE* file = path == "-" ? stdout : std::fopen(path.c_str(), "we");
  const bool written = file != nullptr && std::fwrite(page.data(), page.size(), 1, file) == 1;
  if (file == nullptr || (file == stdout ? std::fflush(file) : std::fclose(file)) != 0 ||
      !written) {
    throw Error("cannot write {}: {}", path, errno_text());
  }
}

int run(const Options& options) {
  const Recorded& recorded = options.recorded;
  if (options.simulation && (recorded.history || recorded.storage || recorded.hours)) {
    throw UsageError{"--simulation goes with none of --history, --storage and --hours"};
  }
  if (options.json && options.output == "-") {
    throw UsageError{"--json and --output - both want standard output"};
  }
  const report::Report report =
      options.simulation ? read_simulation(*options.simulation) : read_story(recorded);
  write_page(options.output, report::to_html(report));
  if (options.json) {
    Json json = report::to_json(report);
    json.set("page", options.output);
    fmt::print("{}\n", json.dump(2));
  } else if (options.output != "-") {
    fmt::print("wrote {}\n", options.output);
  }
  return 0;
}

const Subcommand kReport(
    "report", "Show the incidents and chart the history, or a simulation, on one HTML page",
    [](Command command) {
      const auto options = std::make_shared<Options>();
      options->recorded.define(command);
      command.option("--simulation", options->simulation,
                     "The output of iogate simulate --json; - is standard input");
      command.option("-o,--output", options->output,
                     "The page (iogate-report.html); - is standard output");
      command.flag("--json", options->json, "Also print the page's summary as JSON");
      command.run([options] { return run(*options); });
    });

}  // namespace
}  // namespace iogate

#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <limits>
#include <memory>

#include "cli/command.hpp"
#include "common/tags/file_name.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"
#include "tools/transfer/locations.hpp"
#include "tools/transfer/wait_for_slot.hpp"

namespace iogate {
namespace {

/// It holds the job's id, so a job that is submitted from within a transfer does not inherit it.
constexpr const char* kInsideTransfer = "IOGATE_TRANSFER";
constexpr std::size_t kMaxName = 255;

struct Options {
  std::string storage;
  std::string file;
  std::optional<std::string> service;
  std::optional<double> max_wait;
  int streams = 1;
  std::vector<std::string> command;
};

void check(const Options& options) {
  if (options.command.empty()) throw UsageError{"give the command after --"};
  if (options.streams < 1 || options.streams > service::kMaxTransferStreams) {
    throw UsageError{fmt::format("--streams must be from 1 to {}", service::kMaxTransferStreams)};
  }
  if (options.max_wait && !(*options.max_wait >= 0 && *options.max_wait <= 1e9))
    throw UsageError{"--max-wait must be from 0 to 1e9 seconds"};
  if (options.storage.size() > kMaxName || options.file.size() > service::kMaxText) {
    throw UsageError{fmt::format("--storage takes up to {} bytes, and --file up to {}", kMaxName,
                                 service::kMaxText)};
  }
}

/// A shell gives the commands of a pipeline one process group.
std::string pipeline_name() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}:{}", printable(host.data(), kMaxName / 2), getpgrp());
}

service::Transfer request_for(const Options& options, const Config& config) {
  service::Transfer request{.storage = options.storage,
                            .job_storage = printable(variable("IOGATE_SE"), kMaxName / 2),
                            .streams = options.streams,
                            .account = printable(variable("SLURM_JOB_ACCOUNT"), kMaxName / 2),
                            .group = pipeline_name()};
  const double job = parse_number(variable("SLURM_JOB_ID")).value_or(0);
  if (job >= 1 && job <= std::numeric_limits<std::uint32_t>::max())
    request.job = static_cast<std::uint32_t>(job);
  // This also drops the tokens in a URL.
  if (const std::optional<FileName> file = normalise_file_name(options.file)) {
    request.file_host = file->host;
    request.file_path = file->path;
  }
  // Looking them up takes time, which a site with a single SE is spared.
  if (options.storage.empty() && config.resources.size() != 1) {
    std::vector<std::string> words{options.file};
    words.insert(words.end(), options.command.begin() + 1, options.command.end());
    request.locations = transfer::locations_in(words);
  }
  return request;
}

/// Unlike fmt::print(), it lets the command run if stderr is closed.
void say(const std::string& text) { write_all(STDERR_FILENO, "iogate: " + text + '\n'); }

void take_turn(const Options& options) {
  // A mistake in the file must not keep a job from the service that the gate has named to it.
  Config config;
  failure_of([&] { config = service::config_if_any(); });
  try {
    transfer::wait_for_slots(
        service::locate_service(options.service, config), request_for(options, config),
        options.max_wait ? std::optional(Seconds(*options.max_wait)) : std::nullopt, say);
  } catch (const Error& error) {
    say(fmt::format("running without a transfer slot: {}", error.what()));
  }
}

int run(Options options) {
  check(options);
  const std::string job = fmt::format("job{}", variable("SLURM_JOB_ID"));
  if (variable(kInsideTransfer) != job) take_turn(options);
  setenv(kInsideTransfer, job.c_str(), 1);
  std::vector<char*> words;
  for (std::string& word : options.command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int status = errno == ENOENT ? 127 : 126;
  say(fmt::format("cannot run {}: {}", printable(options.command[0]), errno_text()));
  return status;
}

void define(Command command) {
  const auto options = std::make_shared<Options>();
  command.option("--storage", options->storage,
                 "The SE, if no URL or path of the command shows it");
  command.option("--streams", options->streams, "How many slots the command needs (1)");
  command.option("--file", options->file, "The file that it reads, for the same-file rules");
  command.option("--max-wait", options->max_wait, "Run it after this many seconds, slot or not");
  command.option("--service", options->service, "HOST:PORT, if not the job's or the site's");
  command.trailing(options->command, "The command to run follows --.");
  command.run([options] { return run(*options); });
}

const Subcommand kTransfer("transfer", "Wait for a slot on the storage, then run a command",
                           define);

}  // namespace
}  // namespace iogate

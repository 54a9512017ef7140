#include "common/config/last_good.hpp"

#include "common/config/locate.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr int kVersion = 1;
/// JSON's quotes and escapes make the copy longer than the file.
constexpr std::size_t kMaxCopyBytes = 4 * kMaxConfigBytes;

std::string copy_path(const ConfigSource& source) {
  return source.save_dir + "/iogate_config.json";
}

Config parse(const std::string& text, const std::string& parameters, const ConfigSource& source) {
  return read_config(text, iogate_conf_path(source.slurm_conf_path),
                     read_settings(parameters, source.slurm_conf_path + ": SchedulerParameters"));
}

}  // namespace

Config load_and_save_config(const ConfigSource& source) {
  const std::string text = read_file(iogate_conf_path(source.slurm_conf_path), kMaxConfigBytes);
  Config config = parse(text, source.scheduler_parameters, source);
  const Json copy = Json::object({{"version", kVersion},
                                  {"scheduler_parameters", source.scheduler_parameters},
                                  {"lines", std::vector(split(without_bom(text), '\n'))}});
  (void)failure_of([&] { replace_file(copy_path(source), copy.dump(), 0600); });
  return config;
}

std::optional<Config> load_saved_config(const ConfigSource& source) try {
  const Json copy = parse_versioned(read_file(copy_path(source), kMaxCopyBytes), kVersion);
  std::string text;
  for (const Json& line : copy["lines"].items()) text += line.text().value_or("") + '\n';
  return parse(text, copy["scheduler_parameters"].text().value_or(""), source);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace iogate

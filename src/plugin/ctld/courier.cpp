#include "plugin/ctld/courier.hpp"

#include <unistd.h>

#include "config/locate.hpp"
#include "plugin/ctld/job_record.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

namespace iogate::ctld {
namespace {

constexpr std::size_t kMaxStateBytes = std::size_t{4} << 20;
constexpr int kLastGoodVersion = 1;

std::string last_good_path(const SlurmSettings& slurm) {
  return slurm.save_dir + "/iogate_config.json";
}

/// Returns the message of what `action` throws, if it does.
template <typename Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const Error& failure) {
    return failure.what();
  }
  return {};
}

}  // namespace

SlurmSettings SlurmSettings::current() {
  return {std::string(view(slurm_conf.slurm_conf)), std::string(view(slurm_conf.sched_params)),
          std::string(view(slurm_conf.state_save_location))};
}

bool Courier::Watch::changed(const std::string& path) {
  struct stat file {};
  Stamp stamp{};
  if (stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode)) {
    stamp = {file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
  }
  return std::exchange(stamp_, stamp) != stamp;
}

void Courier::install(const std::string& text, const std::string& parameters,
                      const SlurmSettings& slurm) {
  const Settings settings = read_settings(parameters, slurm.conf_path + ": SchedulerParameters");
  inputs_.site =
      std::make_shared<Site>(read_config(text, iogate_conf_path(slurm.conf_path), settings));
  inputs_.configured = true;
}

void Courier::load(const SlurmSettings& slurm) {
  std::string text;
  const std::string problem = failure_of([&] {
    text = read_file(iogate_conf_path(slurm.conf_path), kMaxConfigBytes);
    install(text, slurm.scheduler_parameters, slurm);
  });
  snapshot_ = overrides_ = {};
  written_front_.clear();
  if (problem.empty()) {
    inputs_.config_problem.clear();
    const Json copy = Json::object({{"version", kLastGoodVersion},
                                    {"scheduler_parameters", slurm.scheduler_parameters},
                                    {"lines", std::vector(split(without_bom(text), '\n'))}});
    const std::string unsaved =
        failure_of([&] { replace_file(last_good_path(slurm), copy.dump(), 0600); });
    if (!unsaved.empty()) debug("iogate: %s", unsaved.c_str());
    return;
  }
  if (!inputs_.configured && is_reconfigured_process()) recall_last_good(slurm);
  inputs_.config_problem =
      problem + (inputs_.configured ? "; the last good configuration stays"
                                    : "; with no good configuration the gate is open");
  // Turning the gate off must work whatever the state of iogate.conf.
  (void)failure_of([&] {
    Config config = inputs_.site->config;
    const Mode mode = read_settings(slurm.scheduler_parameters, "").mode;
    if (mode == Mode::kEnforce) return;
    config.settings.mode = mode;
    inputs_.site = std::make_shared<Site>(std::move(config));
  });
}

void Courier::recall_last_good(const SlurmSettings& slurm) {
  (void)failure_of([&] {
    const Json copy =
        parse_versioned(read_file(last_good_path(slurm), kMaxStateBytes), kLastGoodVersion);
    std::string text;
    for (const Json& line : copy["lines"].items()) text += line.text().value_or("") + '\n';
    install(text, copy["scheduler_parameters"].text().value_or(""), slurm);
  });
}

bool Courier::poll() {
  if (!inputs_.configured) return false;
  const std::string& folder = inputs_.site->config.state_dir;
  bool changed = false;
  if (const std::string path = snapshot_path(folder); snapshot_.changed(path)) {
    changed = true;
    snapshot_problem_ = snapshot_.exists() ? failure_of([&] { read_snapshot(path); }) : "";
    if (!snapshot_problem_.empty()) snapshot_problem_.insert(0, path + ": ");
  }
  if (const std::string path = overrides_path(folder); overrides_.changed(path)) {
    changed = true;
    overrides_problem_ = failure_of([&] {
      inputs_.overrides =
          overrides_.exists() ? decode_overrides(read_file(path, kMaxStateBytes)) : Overrides{};
    });
    if (!overrides_problem_.empty()) overrides_problem_.insert(0, path + ": ");
  }
  std::vector<std::string> problems{snapshot_problem_, overrides_problem_, write_problem_};
  std::erase(problems, "");
  const std::string problem = join(problems, "; ");
  return std::exchange(inputs_.state_problem, problem) != problem || changed;
}

void Courier::read_snapshot(const std::string& path) {
  const Snapshot snapshot = decode_snapshot(read_file(path, kMaxStateBytes));
  const Seconds stale_after = inputs_.site->config.stale_after;
  std::vector<Inputs::Reading> readings;
  for (const SnapshotEntry& entry : snapshot) {
    const Seconds age = wall_now() - entry.time;
    Inputs::Reading reading{entry, steady_now() - std::max(age, Seconds(0))};
    // The monitor writes every entry again when any one changes.
    for (const Inputs::Reading& old : inputs_.readings) {
      if (old.entry.time == entry.time && old.entry.name == entry.name)
        reading.taken_at = old.taken_at;
    }
    if (age < -stale_after) {
      reading.entry = {entry.name, entry.time, {}, {},
                       {},         {},         "", "the reading is dated in the future"};
    }
    readings.push_back(std::move(reading));
  }
  inputs_.readings = std::move(readings);
}

void Courier::write(const Status& status, const PrivateStatus& front) {
  if (!inputs_.configured) return;
  const std::string& folder = inputs_.site->config.state_dir;
  mkdir(folder.c_str(), 0755);
  write_problem_ = failure_of([&] {
    replace_file(status_path(folder), to_json(status).dump(), 0644);
    const std::string text = encode_private_status(front);
    if (text != written_front_) replace_file(private_status_path(folder), text, 0640);
    written_front_ = text;
  });
}

}  // namespace iogate::ctld

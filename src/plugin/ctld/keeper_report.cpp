#include <fmt/core.h>

#include <set>

#include "plugin/ctld/keeper.hpp"
#include "util/text.hpp"

namespace iogate::ctld {

const Overrides::Entry* Keeper::override_of(ResourceId id) const {
  for (const Overrides::Entry& entry : inputs_.overrides.entries) {
    const bool current = !entry.until || wall_now() < *entry.until;
    if (current && iequals(entry.resource, site().config.resources[id].name)) return &entry;
  }
  return nullptr;
}

std::string Keeper::note_on(ResourceId id, const Inputs::Reading* reading, Time now) const {
  if (const Overrides::Entry* entry = override_of(id)) return describe(*entry, wall_now());
  const Config& config = site().config;
  if (!gate_.resource(id).limits(now).fallback) {
    if (reading != nullptr) return printable(reading->entry.budget_reason, 300);
    return "no monitor: the budget is fixed";
  }
  std::string cause = "no reading; is iogate monitor running?";
  if (reading != nullptr && now - reading->taken_at >= config.stale_after) {
    cause = fmt::format("the last reading is stale, {:.0f} s old; is iogate monitor running?",
                        (now - reading->taken_at).count());
  } else if (reading != nullptr) {
    cause = reading->entry.problem.empty() ? "the controller has no estimate yet"
                                           : printable(reading->entry.problem, 300);
  }
  return "fallback budget: " + cause;
}

ResourceStatus Keeper::status_of(ResourceId id, Time now) const {
  const Config& config = site().config;
  const Resource& resource = gate_.resource(id);
  ResourceStatus status;
  status.name = config.resources[id].name;
  status.is_storage = config.resources[id].is_storage();
  status.state = resource.limits(now).state;
  status.load = resource.limits(now).load;
  status.low = resource.low();
  status.high = resource.high();
  status.usage = gate_.usage(id, now);
  const auto found =
      std::find_if(inputs_.readings.begin(), inputs_.readings.end(),
                   [&](const auto& reading) { return iequals(reading.entry.name, status.name); });
  const Inputs::Reading* reading = found != inputs_.readings.end() ? &*found : nullptr;
  if (reading != nullptr && now - reading->taken_at < config.stale_after) {
    status.throughput = reading->entry.throughput;
    status.streams = reading->entry.streams;
  }
  status.note = note_on(id, reading, now);

  const Gate::Tally& tally = gate_.tally(id);
  for (std::size_t cause = 0; cause < kCauseCount; ++cause) {
    if (tally.held.at(cause) == 0) continue;
    status.causes.emplace_back(name_of(static_cast<Cause>(cause)), tally.held.at(cause));
  }
  if ((slurm_conf.private_data & (PRIVATE_DATA_JOBS | PRIVATE_DATA_USAGE)) != 0) return status;
  for (VoId vo = 0; vo < config.vos.size(); ++vo) {
    const Gate::VoTally& own = tally.vos[vo];
    const double used = gate_.account(id).used_by_vo[vo];
    if (own.held == 0 && own.started == 0 && used == 0) continue;
    status.vos.push_back({config.vos[vo].name, used, own.held, own.started, own.waited});
  }
  return status;
}

Status Keeper::status() const {
  Status status;
  status.time = wall_now();
  status.mode = is_active() ? site().config.settings.mode : Mode::kOff;
  std::vector<std::string> problems{inputs_.config_problem, inputs_.state_problem};
  if (!roles_.gates()) {
    problems.emplace_back("neither burst_buffer/iogate nor the select wrapper is loaded");
  }
  std::erase(problems, "");
  status.problem = join(problems, "; ");
  const Time now = steady_now();
  for (ResourceId id = 0; id < site().config.resources.size(); ++id) {
    status.resources.push_back(status_of(id, now));
  }
  return status;
}

PrivateStatus Keeper::front() const {
  PrivateStatus front{{}, boosts_};
  std::set<std::pair<ResourceId, FileKey>> listed;
  for (const JobId id : prestage_jobs_) {
    const job_record_t* job = find_job_record(id);
    if (job == nullptr) continue;
    const Classification held = site().classify(job);
    for (std::size_t i = 0; i < held.file_names.size(); ++i) {
      const FileUse& file = held.demand.files[i];
      const ResourceId storage = file.storage_given(held.demand.storage);
      const ResourceConfig& own = site().config.resources[storage];
      if (own.prestage_command.empty() || held.file_names[i].empty()) continue;
      if (listed.emplace(storage, file.key).second)
        front.prestage.push_back({own.name, held.file_names[i]});
    }
  }
  return front;
}

}  // namespace iogate::ctld

#include "plugin/ctld/job_env.hpp"

#include <fmt/format.h>

#include "common/util/text.hpp"
#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

constexpr std::string_view kWeight = "IOGATE_WEIGHT";
constexpr std::string_view kClass = "IOGATE_CLASS";
constexpr std::string_view kStorage = "IOGATE_SE";
constexpr std::string_view kService = "IOGATE_SERVICE";
/// With these two, a job needs no configuration file in order to trust the service.
constexpr std::string_view kServiceUsers = "IOGATE_SERVICE_USERS";
constexpr std::string_view kServiceAuth = "IOGATE_SERVICE_AUTH";
/// The format version, then ",NAME:SLOTS:CLASS" for each resource.
constexpr std::string_view kCharge = "IOGATE_CHARGE";
constexpr std::string_view kChargeVersion = "1";

char** find_variable(const job_record_t* job, std::string_view name) {
  if (job->details == nullptr) return nullptr;
  for (std::uint32_t i = 0; i < job->details->env_cnt; ++i) {
    const std::string_view entry = view(job->details->env_sup[i]);
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
      return &job->details->env_sup[i];
    }
  }
  return nullptr;
}

std::string_view class_name(bool io_bound) { return io_bound ? "io" : "cpu"; }

}  // namespace

std::optional<std::string_view> get_variable(const job_record_t* job, std::string_view name) {
  char** entry = find_variable(job, name);
  if (entry == nullptr) return std::nullopt;
  return view(*entry).substr(name.size() + 1);
}

void set_variable(job_record_t* job, std::string_view name, std::string_view value) {
  const std::string text = fmt::format("{}={}", name, value);
  auto* details = job->details;
  unset_variable(job, name);
  xrecalloc(details->env_sup, details->env_cnt + 2, sizeof(char*));
  details->env_sup[details->env_cnt++] = xstrdup(text.c_str());
}

void unset_variable(job_record_t* job, std::string_view name) {
  char** entry = find_variable(job, name);
  if (entry == nullptr) return;
  xfree(*entry);
  std::swap(*entry, job->details->env_sup[--job->details->env_cnt]);
}

void name_job_service(job_record_t* job, const Config& config, const UnixNames& names) {
  const JobServiceConfig& service = config.job_service;
  if (service.addresses.empty()) {
    for (const std::string_view name : {kService, kServiceUsers, kServiceAuth})
      unset_variable(job, name);
    return;
  }
  const std::optional<std::uint32_t> monitor = names.monitor_uid();
  set_variable(job, kService, to_string(service.addresses));
  set_variable(job, kServiceUsers,
               fmt::format("{},{}", slurm_conf.slurm_user_id,
                           monitor ? std::to_string(*monitor) : service.monitor_user));
  set_variable(job, kServiceAuth, view(slurm_conf.authinfo));
}

void record_start(job_record_t* job, const Config& config, const Demand& demand, bool io_bound,
                  ResourceId storage) {
  std::string charge(kChargeVersion);
  for (const Claim& claim : demand.claims) {
    if (!claim.applies(storage)) continue;
    charge += fmt::format(",{}:{}:{}", config.resources[claim.resource].name, claim.slots,
                          class_name(claim.io_bound));
  }
  set_variable(job, kWeight, fmt::format("{:g}", demand.weight));
  set_variable(job, kClass, class_name(io_bound));
  set_variable(job, kStorage, storage == kNoResource ? "" : config.resources[storage].name);
  set_variable(job, kCharge, charge);
}

void recall_start(const job_record_t* job, const Config& config, Demand& demand) {
  const std::vector<std::string_view> items = split(get_variable(job, kCharge).value_or(""), ',');
  if (items.front() != kChargeVersion) return;
  demand.weight =
      static_cast<float>(parse_number(get_variable(job, kWeight).value_or("")).value_or(0));
  demand.storage =
      config.find_resource(get_variable(job, kStorage).value_or("")).value_or(demand.storage);
  demand.claims.clear();
  for (const std::string_view item : items) {
    const std::vector<std::string_view> parts = split(item, ':');
    const std::optional<ResourceId> id = config.find_resource(parts[0]);
    if (parts.size() != 3 || !id) continue;
    const auto slots = static_cast<float>(parse_number(parts[1]).value_or(0));
    demand.claims.push_back({*id, parts[2] == class_name(true), false, slots});
  }
  // The job started while its SE was not configured, or had another name.
  if (demand.claims.empty() && demand.weight > 0 && demand.storage != kNoResource) {
    demand.claims.push_back({demand.storage, get_variable(job, kClass) == class_name(true), false,
                             demand.weight * static_cast<float>(job->total_cpus)});
  }
}

}  // namespace iogate::ctld

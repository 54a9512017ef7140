#pragma once

// Variables that the controller adds to a job's environment. Users cannot set them there, and Slurm
// saves them with the job, so they are also where the gate keeps a running job's cost.

#include <optional>
#include <string>
#include <string_view>

#include "gate/policy/demand.hpp"

#include "common/config/unix_names.hpp"
#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

std::optional<std::string_view> get_variable(const job_record_t* job, std::string_view name);
void set_variable(job_record_t* job, std::string_view name, std::string_view value);
void unset_variable(job_record_t* job, std::string_view name);

/// Sets IOGATE_SERVICE, if there is a job service.
void name_job_service(job_record_t* job, const Config& config, const UnixNames& names);

/// Tells the job its weight, class and SE, and records what it is charged.
void record_start(job_record_t* job, const Config& config, const Demand& demand, bool io_bound,
                  ResourceId storage);

/// Puts back the cost and SE of record_start(), whatever the comment or the rules say by now. A job
/// that started without the gate keeps `demand` as it is.
void recall_start(const job_record_t* job, const Config& config, Demand& demand);

}  // namespace iogate::ctld

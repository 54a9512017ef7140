#pragma once

#include "plugin/ctld/slurm_api.hpp"

namespace iogate::ctld {

/// The CPUs that a waiting job is going to get. The gate must judge it before nodes are chosen, so
/// on nodes of several kinds this is an estimate. The charge is for the CPUs that it really gets.
std::uint32_t expected_cpus(const job_record_t* job);

}  // namespace iogate::ctld

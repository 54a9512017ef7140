#pragma once

#include <cstdint>
#include <memory>

#include "plugin/slurm_public.hpp"

namespace iogate::node {

/// Asks slurmctld about one job, which can take as long as Slurm's MessageTimeout. Null if it does
/// not tell.
std::shared_ptr<const job_info_t> ask_about_job(std::uint32_t id);

}  // namespace iogate::node

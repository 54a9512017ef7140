#pragma once

// Asks Slurm through its own commands. They carry the user's credentials, so PrivateData applies,
// and iogate keeps working when Slurm's library changes.

#include <string>
#include <vector>

#include "common/util/time.hpp"

namespace iogate {

/// Longer than Slurm's commands keep trying by themselves.
inline constexpr Seconds kSlurmCommandTime{120};

/// Throws Error if SLURM_CONF names a missing file, for which Slurm's commands would wait a minute.
void require_slurm_conf();

/// Returns the command's output. Throws Error with its message if it fails.
std::string run_slurm(const std::vector<std::string>& argv, Seconds limit = kSlurmCommandTime);

/// Sends `script` to job_submit/iogate as a batch job that is only tried. Returns the messages that
/// come back, which are none if the request fails. Other plugins have let in the job that this is
/// about, so the request names its partition and account.
std::string ask_gate(const std::string& script, const std::string& partition,
                     const std::string& account, Seconds limit = kSlurmCommandTime);

/// One row for each job that squeue shows, with one text for each of its --Format `fields`.
/// A field that the job lacks is empty.
std::vector<std::vector<std::string>> query_jobs(const std::vector<std::string>& fields,
                                                 const std::vector<std::string>& options,
                                                 Seconds limit = kSlurmCommandTime);

}  // namespace iogate

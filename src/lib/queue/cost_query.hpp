#pragma once

// Only the gate knows what measurements make of a job. A command asks it through
// "sbatch --test-only", whose request reaches job_submit/iogate with the user's identity, and whose
// refusal carries a message back.

#include <optional>
#include <string>
#include <string_view>

#include "policy/classify.hpp"

namespace iogate {

/// The batch script that asks.
std::string encode_cost_query(JobId job);
/// Empty for any other script.
std::optional<JobId> decode_cost_query(std::string_view script);

std::string encode_cost(const Classification& job, const Config& config);
/// Gives `job` the weight, source and claims of the answer in sbatch's `messages`. Returns whether
/// there was one. Throws Error for a damaged answer or a newer format.
bool decode_cost(std::string_view messages, const Config& config, Classification& job);

}  // namespace iogate

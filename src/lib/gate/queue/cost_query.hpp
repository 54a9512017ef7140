#pragma once

// Only the gate knows what measurements make of a job. A command asks it through
// "sbatch --test-only", whose request reaches job_submit/iogate with the user's identity, and whose
// refusal carries a message back.

#include <optional>
#include <string>
#include <string_view>

#include "gate/policy/classify.hpp"
#include "gate/policy/plan.hpp"

namespace iogate {

/// The batch script that asks.
std::string encode_cost_query(JobId job);
/// Empty for any other script.
std::optional<JobId> decode_cost_query(std::string_view script);

struct CostAnswer {
  struct Claim {
    std::string resource;
    float slots = 0;
    bool io_bound = false;
    bool replica = false;
  };

  float weight = 0;
  WeightSource source = WeightSource::kStart;
  std::optional<std::string> rule{};
  std::vector<Claim> claims{};
  Place place{};
  Seconds waited{0};
  Seconds paused{0};
  /// What has been added to its time limit.
  Seconds given{0};
  /// Why it is held, with the live figures. In observe mode, why enforce mode would hold it.
  std::optional<std::string> reason{};
  std::optional<std::string> would_hold{};
  /// The job is another user's, so the answer has only those two.
  bool is_withheld = false;
};
CostAnswer cost_answer(const Classification& job, const Config& config, const Place& place = {});
std::string encode_cost(const CostAnswer& answer);
/// Finds the answer in sbatch's `messages`. Throws Error for a damaged one or a newer format.
std::optional<CostAnswer> decode_cost(std::string_view messages);

}  // namespace iogate

#pragma once

#include <functional>

#include "tools/sim/admission.hpp"
#include "tools/sim/result.hpp"

namespace iogate::sim {

/// Is told the part of the jobs that have ended, about once a percent.
using Progress = std::function<void(double done)>;

/// Runs the workload to its end. Throws Error if it is empty or a job is wider than a cluster.
Result run(const Scenario& scenario, Admission& admission, const Progress& progress = {});

}  // namespace iogate::sim

#include "common/config/learn_config.hpp"

namespace iogate {

LearnConfig read_learn_config(Record& globals) {
  constexpr double kYear = Seconds(std::chrono::years(1)).count();
  LearnConfig config;
  config.mode = globals.choice<Learn>("Learn", {"no", "untagged", "correct"}).value_or(config.mode);
  config.min_jobs = globals.integer("LearnMinJobs", 1, kJobsPerClass).value_or(config.min_jobs);
  config.min_time = globals.seconds("LearnMinTime", 0, kYear).value_or(config.min_time);
  config.max_age = globals.seconds("LearnMaxAge", 1, 10 * kYear).value_or(config.max_age);
  config.stream_rate = globals.number("LearnStreamRate", 1e3, 1e12).value_or(config.stream_rate);
  return config;
}

}  // namespace iogate

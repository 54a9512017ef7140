#pragma once

// The questions that the record answers, as JSON, so that a command which reads the file and one
// which asks the job service get the same. Each has a member "ask". Times are Unix seconds.
//
//   "ask"      Its other members                                     The answer
//   "use"      since, until, by, most, [storage]                     encode_use()
//   "streams"  since, until, parts, most, by_metadata, [storage]     streams_by_user()
//   "receipt"  job, [task], [uid]                                    {"receipt": read_receipt()}
//   "audit"    top, jobs, [vo], [uid], [since]                       audit()
//
// Every answer has "only_own", which says that it covers only the asker's jobs. The job service
// answers {"error": TEXT} where answer_question() throws.

#include <cstdint>
#include <optional>
#include <string>

#include "common/config/config.hpp"
#include "common/util/json.hpp"

namespace iogate {

/// The default is someone who may read the record's file.
struct Asker {
  /// Empty for those from whom nothing is hidden.
  std::optional<std::uint32_t> uid{};
  /// PrivateData hides other users' jobs.
  bool private_jobs = false;
  std::optional<Seconds> time_limit{};
};

/// Opens the record in `config.state_dir` for reading, which never delays its writer. It may take
/// seconds. Throws Error for a bad question, or a record that cannot be read.
Json answer_question(const Config& config, const Json& question, const Asker& asker = {});

}  // namespace iogate

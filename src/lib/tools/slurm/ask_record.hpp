#pragma once

// Questions to the record of jobs. A user who may not read its file asks the job service, which
// heeds PrivateData.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/config/config.hpp"
#include "common/util/json.hpp"

namespace iogate {

/// Whether this process reads the record's file itself.
bool can_read_record(const Config& config);

/// monitor/record/questions.hpp has the questions. With `service`, which is HOST:PORT, it asks that
/// one whatever it could read. Throws Error if there is no answer.
Json ask_record(const Config& config, const Json& question,
                const std::optional<std::string>& service = std::nullopt);

/// What the users did to one SE over some time.
struct UseByUser {
  struct User {
    std::uint32_t uid = 0;
    double stream_seconds = 0;
    /// The part of that which moved no file's data.
    double metadata_seconds = 0;
    /// The mean streams in each of the time's equal parts.
    std::vector<double> streams{};
  };

  /// The heaviest first.
  std::vector<User> users;
  /// All further users together.
  User others;
  /// PrivateData has kept it to the asker's own jobs.
  bool only_own = false;
};

struct UseByUserQuestion {
  std::string storage;
  WallTime since;
  WallTime until;
  int parts = 1;
  int most_users = 6;
  /// Ranks the users by their look-ups alone.
  bool by_metadata = false;
};

/// It reads the record in `config.state_dir`. Throws Error if neither that nor the service answers.
UseByUser use_by_user(const Config& config, const UseByUserQuestion& question);

}  // namespace iogate

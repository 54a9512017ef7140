#pragma once

#include <optional>
#include <string>

#include "common/state/delays.hpp"
#include "common/state/inputs.hpp"
#include "common/state/private_status.hpp"
#include "common/state/runs.hpp"
#include "common/state/status.hpp"
#include "common/util/file.hpp"

namespace iogate {

/// The gate's side of StateDir. Any call may hang with the file system.
class StateFiles {
 public:
  /// Reads the files that have changed. Returns whether any had. A file that cannot be read leaves
  /// what it last said in force.
  bool read(const Config& config);
  /// The same for the list of delayed jobs.
  bool read_delays(const Config& config);
  /// `private_status` may be null.
  void write(const Config& config, const Status& status, const PrivateStatus* private_status);
  void write(const Config& config, const std::vector<Allowance>& allowances);
  /// Returns whether they were written.
  bool write(const Config& config, const std::vector<Run>& runs);
  /// Makes the next read() and write() do their work even if nothing seems to have changed.
  void forget_versions();

  const Inputs& inputs() const { return inputs_; }
  const std::shared_ptr<const std::vector<Delay>>& delays() const { return delays_; }
  /// Empty if all is well.
  std::string problem() const;

 private:
  struct Followed {
    std::optional<FileStamp> stamp;
    std::string problem;
  };

  /// Calls `use` with the text, or with nothing if the file is gone. Returns whether it changed.
  template <typename Use>
  static bool follow(Followed& file, const std::string& path, std::size_t max_bytes, Use use);
  void take_snapshot(const Snapshot& snapshot, Seconds stale_after);
  bool read_live_jobs(const Config& config);
  bool read_costs(const Config& config);

  Inputs inputs_;
  Followed snapshot_;
  Followed overrides_;
  Followed live_jobs_;
  Followed costs_;
  Followed delay_file_;
  std::shared_ptr<const std::vector<Delay>> delays_;
  std::string write_problem_;
  std::string runs_problem_;
  std::string written_private_status_;
  std::vector<Allowance> written_allowances_;
};

}  // namespace iogate

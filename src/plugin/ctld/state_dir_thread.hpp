#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "gate/queue/state_files.hpp"

#include "plugin/ctld/run_log.hpp"
#include "plugin/ctld/site.hpp"

namespace iogate::ctld {

/// Reads and writes the files of one StateDir on a thread of its own. If the file system hangs, the
/// thread hangs alone: every call here returns at once.
class StateDirThread {
 public:
  /// The thread calls `on_change` when there are new inputs. It ends when its owner lets go of it.
  static std::shared_ptr<StateDirThread> start(std::shared_ptr<const Site> site, RunLog& runs,
                                               std::function<void()> on_change);

  StateDirThread(std::shared_ptr<const Site> site, RunLog& runs, std::function<void()> on_change);

  const std::string& path() const { return path_; }
  /// Takes a newer configuration with the same StateDir.
  void use(std::shared_ptr<const Site> site);
  /// A null `private_status` leaves its file as it is.
  void write(std::shared_ptr<const Status> status,
             std::shared_ptr<const PrivateStatus> private_status);
  void write(std::vector<Allowance> allowances);

  /// Null until the files have been read once.
  std::shared_ptr<const Inputs> inputs() const;
  /// Null while the monitor has written none.
  std::shared_ptr<const std::vector<Delay>> delays() const;
  /// Empty if all is well.
  std::string problem(Time now) const;

 private:
  void exchange();

  const std::string path_;
  RunLog& runs_;
  const std::function<void()> on_change_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Site> site_;
  std::shared_ptr<const Status> status_;
  std::shared_ptr<const PrivateStatus> private_status_;
  std::shared_ptr<const Inputs> inputs_;
  std::shared_ptr<const std::vector<Delay>> delays_;
  std::optional<std::vector<Allowance>> allowances_;
  std::string problem_;
  std::optional<Time> busy_since_;

  // The thread's own.
  StateFiles files_;
  Time retry_runs_at_ = Time::min();
  std::shared_ptr<const Site> site_in_use_;
};

}  // namespace iogate::ctld

#pragma once

// Does all the record's disk work on a thread of its own, so that a slow or full disk delays no
// decision.

#include <memory>

#include "common/config/config.hpp"
#include "common/util/detached_threads.hpp"
#include "monitor/record/record.hpp"

namespace iogate {

/// Every call but the destructor returns at once.
class RecordThread {
 public:
  /// `reader` may read the record from outside the monitor's group.
  RecordThread(std::shared_ptr<const Config> config, std::optional<uid_t> reader,
               const DetachedThreads& threads);
  RecordThread(const RecordThread&) = delete;
  RecordThread& operator=(const RecordThread&) = delete;
  /// Waits a few seconds for what is unwritten.
  ~RecordThread();

  /// For one with the same StateDir.
  void configure(std::shared_ptr<const Config> config);
  /// Empty until the record has been read, and again after the first answer.
  std::optional<JobRecord::Resumption> take_resumption();
  /// What cannot be written is kept, up to a limit, and tried again.
  void write(std::vector<SavedRun> runs, const RunsPosition& position);

 private:
  class Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace iogate

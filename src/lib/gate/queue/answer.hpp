#pragma once

namespace iogate {

/// What a scheduler is told when it is about to start a job.
enum class Answer {
  kStart,
  /// Pass over the job.
  kPark,
  /// Do not start the job, but plan for it as for one that waits for nodes.
  kKeepNodes,
};

}  // namespace iogate

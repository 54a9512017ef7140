#pragma once

// What slurmd's spool folder tells of the node.

#include <string>

namespace iogate::node {

/// slurmd's spool folder, where each slurmstepd listens on a socket named NODE_JOB.STEP.
class Spool {
 public:
  /// Call in slurmstepd.
  Spool();

  /// Slurm's name for this node, or else the host's.
  const std::string& node() const { return node_; }
  /// The measured steps on the node, this one among them. It is 1 if the folder is unknown.
  int count_steps() const;

 private:
  std::string folder_;
  std::string node_;
};

}  // namespace iogate::node

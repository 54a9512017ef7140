#pragma once

#include <unordered_map>
#include <vector>

#include "gate/policy/demand.hpp"

namespace iogate {

/// What running jobs show about the waiting ones like them: the tasks of the same array, or else
/// the jobs of the same user and class.
class Siblings {
 public:
  struct Use {
    ResourceId storage = kNoResource;
    /// Streams for each CPU, which may be more than 1.
    double weight = 0;

    bool operator==(const Use&) const = default;
  };
  struct Estimate {
    /// The heaviest first, and none of weight 0.
    std::vector<Use> uses;
    /// Their sum.
    double weight = 0;
    /// Changes with `uses`, and is never 0.
    std::uint32_t version = 0;
  };

  /// `array` is the id under which the job was submitted, and `kind` its Classification::kind.
  const Estimate* find(JobId array, std::uint64_t kind) const;
  /// 0 if find() gives null.
  std::uint32_t version(JobId array, std::uint64_t kind) const;

  /// Counts one running job in the next conclude(). `array` is 0 if it is no array's task.
  void add(JobId array, std::uint64_t kind, const std::vector<Use>& uses);
  /// Takes the means of what was added. The estimate of a group with no such job stands for `life`.
  void conclude(Time now, Seconds life);

 private:
  struct Group {
    Estimate estimate;
    Time concluded_at;
    std::vector<Use> sums;
    int jobs = 0;
  };

  void revise(Group& group);

  std::unordered_map<std::uint64_t, Group> groups_;
  std::uint32_t last_version_ = 0;
};

}  // namespace iogate

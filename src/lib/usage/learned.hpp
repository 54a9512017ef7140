#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "usage/estimate.hpp"

namespace iogate {

/// The weights that a store teaches. A user's own jobs decide for that user. Those who have run too
/// few get the median of at least three other users, which no one of them controls.
class LearnedWeights {
 public:
  LearnedWeights(const UsageStore& store, const Config& config);

  /// For a job that nothing else weighs.
  std::optional<double> weight(const UserClass& key) const;
  /// The weight to use instead of a tag that repeats the mistake of the user's earlier ones.
  std::optional<double> correction(const UserClass& key, double declared) const;

  /// Changes whenever an answer for a job of this name may. It is 0 if there is no answer.
  std::uint64_t stamp(std::string_view job_name) const;
  bool empty() const { return stamps_.empty(); }
  bool operator==(const LearnedWeights& other) const { return stamps_ == other.stamps_; }

 private:
  struct Lesson {
    double weight = 0;
    /// Empty unless the user's tags are to be corrected.
    std::optional<TagVerdict> mistake;
  };

  void set_stamps(double default_weight);

  std::map<UserClass, Lesson> own_;
  std::map<JobClass, double> shared_;
  /// By name pattern. Names whose jobs would weigh the same without learning are left out.
  std::unordered_map<std::string, std::uint64_t> stamps_;
};

}  // namespace iogate

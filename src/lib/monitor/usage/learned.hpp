#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "monitor/usage/estimate.hpp"

namespace iogate {

/// The weights that a store teaches. A user's own jobs decide for that user. Those who have run too
/// few get the median of at least three other users, which no one of them controls.
class LearnedWeights {
 public:
  LearnedWeights(const UsageStore& store, const Config& config);

  /// The class whose lessons apply to a job of class `key`. While that has taught nothing, it may
  /// be the class in which an older store had the job, or the family of its name.
  UserClass teacher(UserClass key, std::string_view job_name) const;

  /// Slots for each CPU, which may be more than 1, for a job that nothing else weighs.
  std::optional<double> weight(const UserClass& key) const;
  /// The weight to use instead of a tag that repeats the mistake of the user's earlier ones.
  std::optional<double> correction(const UserClass& key, double declared) const;

  /// Changes whenever an answer for a job of this name and comment may. It is 0 if the job weighs
  /// the same without learning.
  std::uint64_t stamp(std::string_view job_name, std::string_view comment) const;
  bool empty() const { return stamps_.empty() && family_stamps_.empty(); }
  bool operator==(const LearnedWeights& other) const {
    return stamps_ == other.stamps_ && family_stamps_ == other.family_stamps_;
  }

 private:
  struct Lesson {
    double weight = 0;
    /// Empty unless the user's tags are to be corrected.
    std::optional<TagVerdict> mistake;
    /// The jobs are CPU-bound, and a tag or a rule may say otherwise.
    bool denies_boost = false;
  };

  struct Stamp {
    std::uint64_t hash = 0;
    /// Whether a job weighs differently for it. A lesson that does not may still hide one that
    /// does.
    bool matters = false;

    bool operator==(const Stamp&) const = default;
  };
  using Stamps = std::unordered_map<std::string, Stamp>;

  void learn_families(const UsageStore& store, const Config& config);
  void set_stamps(double default_weight);

  std::map<UserClass, Lesson> own_;
  std::map<JobClass, double> shared_;
  /// The classes that have lessons from an older store.
  std::set<JobClass> inherited_;
  /// By class name. Both are empty if no lesson matters.
  Stamps stamps_;
  /// By a family's first word, or by its last if the first is the one that varies. So two look-ups
  /// cover all the families of a name.
  Stamps family_stamps_;
};

}  // namespace iogate

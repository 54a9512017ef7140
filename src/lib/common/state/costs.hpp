#pragma once

// What each kind of job costs, as measured. The monitor's estimator writes it to costs.json, and
// the gate sets it beside a job's tag and the site's rules.

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/kinds/job_class.hpp"
#include "common/util/time.hpp"

namespace iogate {

/// A job that is measured at no more streams than this is never held for load or budget.
inline constexpr double kNegligibleStreams = 0.1;
/// A tag and a measurement that are further apart than this, for each CPU, disagree.
inline constexpr double kTagTolerance = 0.3;

inline constexpr std::size_t kMaxCostsBytes = std::size_t{32} << 20;

/// Of one job, whatever its CPUs.
struct Cost {
  struct Use {
    /// Empty for the job's own SE, whichever that is.
    std::string resource;
    /// The mean over the job's life.
    double streams = 0;

    bool operator==(const Use&) const = default;
  };

  /// Reading at the start that is well above the mean.
  struct Opening {
    std::string resource;
    double streams = 0;
    Seconds length{0};
    /// The streams that such jobs had open together while `length` was measured.
    double crowd = 0;

    bool operator==(const Opening&) const = default;
  };

  /// The heaviest first.
  std::vector<Use> uses{};
  std::optional<Opening> opening{};
  /// Learn=correct is to leave such jobs' tags alone, since they are not mostly wrong in one
  /// direction.
  bool keeps_tags = false;
  /// It rests on jobs that run, or on too few to last.
  bool is_provisional = false;

  double streams() const;
  bool operator==(const Cost&) const = default;
};

/// Names a user's class or array in Costs. It is never 0.
using CostKey = std::uint64_t;

/// In a UserClass, for the cost that users borrow from each other.
inline constexpr std::uint32_t kEveryUser = 0xffffffff;

CostKey cost_key(const UserClass& kind);
CostKey array_key(std::uint32_t uid, std::uint32_t array);

class Costs {
 public:
  /// For a user's own class or array.
  void add(CostKey key, Cost cost);
  /// For a class of kEveryUser, or a family.
  void add_borrowed(CostKey key, Cost cost);

  /// The first of: the array's cost, the user's for the class, other users', and a family's.
  const Cost* find(std::uint32_t array, const UserClass& kind) const;
  /// Changes whenever the streams that find() gives may. It is quick, and needs no names.
  std::uint64_t stamp(CostKey array, CostKey kind) const;

  std::string encode() const;
  /// Throws Error for a damaged file or a newer format.
  static Costs decode(std::string_view text);

 private:
  struct Stamped {
    Cost cost;
    std::uint64_t stamp;
  };

  std::unordered_map<CostKey, Stamped> own_;
  std::unordered_map<CostKey, Stamped> borrowed_;
  std::uint64_t borrowed_stamp_ = 0;
};

std::string costs_path(const std::string& state_dir);

}  // namespace iogate

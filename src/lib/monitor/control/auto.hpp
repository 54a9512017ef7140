#pragma once

#include <array>

#include "monitor/control/estimator.hpp"
#include "monitor/control/room_rules.hpp"

namespace iogate::control {

/// Turns the Estimator's optimum into a budget, the room for new streams and a same-file pace.
/// doc/controller.md has the main equations.
class AutoController final : public Controller {
 public:
  AutoController(const Config& config, const ResourceConfig& own);

  Advice update(const Observation& observation, Time now) override;
  Json save() const override;
  void restore(const Json& saved) override;

 private:
  /// What stands for the streams: the first of these that is known. It is saved as a number.
  enum class Measure { kStreams, kLoad, kSlots };
  struct Reading {
    /// Those that were in use when it was taken.
    double slots = 0;
    double streams = 0;
    /// Over High, and 0 if the monitor gives none.
    double load = 0;
  };

  /// The figures as they last changed, with the slots that were in use then.
  struct Change {
    std::array<std::optional<double>, 3> figures{};
    double slots = 0;
    Time time{};
  };

  void use(Measure measure);
  /// The most that the budget may grow to on figures that have not changed.
  double ceiling(const Usage& usage, Time now) const;
  void average(const Reading& reading);
  /// The optimum, or now and then a little more.
  double next_aim(const Usage& usage) const;
  void set_budget(const Usage& usage, const Reading& reading, double aim, Time now);
  double room(const Usage& usage, double fill, double aim);
  double file_pace(const Usage& usage, double fill);
  std::string explain(double aim) const;

  double least_;
  double most_;
  double first_;
  Thresholds thresholds_;
  Seconds interval_;
  /// In polls. A source that collects its figures seldom repeats them for so long.
  std::size_t least_lag_;
  Measure measure_ = Measure::kStreams;
  Change change_;
  Lag lag_;
  Scatter scatter_;
  Reading mean_;
  Estimator estimator_;
  double budget_;
  std::string reason_;
  /// The multiple of the aim that the streams may reach if each new CPU opens one.
  double margin_ = kOverfull;
  double file_pace_ = 1;
  std::optional<std::uint64_t> file_paced_;
  /// The readings for which a pile of streams may still be the same-file pace's doing.
  int file_pace_answers_for_ = 0;
};

}  // namespace iogate::control

#pragma once

#include "control/file_pace.hpp"
#include "control/peak.hpp"

namespace iogate::control {

/// Finds and follows the budget at which throughput peaks, without taking the load past High.
/// doc/controllers.md has the equations.
class AutoController final : public Controller {
 public:
  AutoController(const Config& config, const ResourceConfig& own);

  Advice update(const Observation& observation, Time now) override;
  Json save() const override;
  void restore(const Json& saved) override;

 private:
  /// The factor by which the concurrency should change, and what says so.
  struct Room {
    enum class Source { kLoad, kCurve, kNoLimitSeen, kNoThroughput };
    double factor = 1;
    Source source = Source::kLoad;
  };

  double load_for_gate(double load, double streams, const Usage& usage);
  void learn_gap(const Usage& usage);
  void learn_slots_per_stream(const Spell& spell);
  void learn_curve(const Spell& spell, const Usage& usage);
  Room room(const Spell& spell) const;
  double wanted_budget(const Spell& spell, double factor, double job) const;
  double largest_step(const Spell& spell, int jobs) const;
  void decide(const Spell& spell, const Usage& usage);
  std::string explain(const Spell& spell, Room::Source source) const;

  double least_;
  double most_;
  double high_;
  double budget_;
  std::string reason_;
  /// The whole jobs' worth of slots that stand empty between one job's end and the next one's
  /// start.
  double gap_ = 0;
  // Fading sums.
  double recent_slots_ = 0;
  double recent_streams_ = 0;
  /// Whether the last step up was cut short. Each poll is then a spell.
  bool climbing_ = true;
  /// The spells in a row in which streams were known though the curve is by slots, or the reverse.
  int odd_spells_ = 0;
  SpellMaker spells_;
  PeakFinder peak_;
  SureLoad sure_load_;
  FilePace file_pace_;
};

}  // namespace iogate::control

#pragma once

#include "monitor/control/controller.hpp"

namespace iogate {

/// Swift's site score: from 0.01 to 100, and 1 at raw 0.
double scaled_score(double raw);

/// Trusts an SE as far as the jobs that used it have fared. It needs no monitor.
class ScoreController final : public Controller {
 public:
  ScoreController(const ScoreConfig& config, std::optional<double> ceiling);

  Advice update(const Observation& observation, Time now) override;
  Json save() const override;
  void restore(const Json& saved) override;

 private:
  void credit(const Usage& usage, Time now);
  double budget() const;

  ScoreConfig config_;
  std::optional<double> ceiling_;
  double raw_;
  std::optional<Usage> counted_;
  std::optional<Time> last_use_;
};

}  // namespace iogate

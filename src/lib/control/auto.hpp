#pragma once

#include "control/controller.hpp"

namespace iogate {

/// Sets the budget at which the load reads 1.
class AutoController final : public Controller {
 public:
  AutoController(const ControlConfig& config, std::optional<double> ceiling);

  Advice update(const Observation& observation, Time now) override;
  Json save() const override;
  void restore(const Json& saved) override;

 private:
  double least_;
  double most_;
  double budget_;
  std::string reason_ = "cold start";
};

}  // namespace iogate

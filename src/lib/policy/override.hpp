#pragma once

namespace iogate {

/// An admin's order for one resource.
struct Override {
  enum class Action {
    kNone,
    /// No IO-bound job starts, however long it has waited.
    kClose,
    /// The load is ignored. The budget still holds.
    kOpen,
    /// `slots` replaces the budget.
    kBudget,
  };

  Action action = Action::kNone;
  double slots = 0;

  bool operator==(const Override&) const = default;
};

}  // namespace iogate

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/state/status.hpp"

namespace iogate {

/// While the gate is silent, a record has the monitor's own readings and zeros for the rest.
bool has_gate(const Status& record);

/// Sums the growth of a counter in the records. It returns to 0 when its daemon restarts.
struct Growth {
  std::optional<double> last;
  double total = 0;

  /// Returns by how much it grew.
  double add(double value);
};

/// The records of a history file or, given a state folder, of all its history, oldest first.
/// Lines that are torn or damaged are left out. Throws Error if there is no history, or its
/// format is newer. `progress` is told the part that has been read.
std::vector<Status> read_history(const std::string& path,
                                 const std::function<void(double)>& progress = {});

/// The records in about the last `bytes` of a state folder's history. None if it cannot be read.
std::vector<Status> read_latest_history(const std::string& state_dir, std::size_t bytes);

/// Adds a record. The folder's history stays within about `size_limit` bytes: its older half is
/// dropped to make room. Throws Error if the disk is full, and then leaves no part of the record.
void append_history(const std::string& state_dir, const Status& status, std::size_t size_limit);

}  // namespace iogate

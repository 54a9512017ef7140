#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/state/status.hpp"

namespace iogate {

/// The records of a history file or, given a state folder, of all its history, oldest first.
/// Lines that are torn or damaged are left out. Throws Error if there is no history, or its
/// format is newer. `progress` is told the part that has been read.
std::vector<Status> read_history(const std::string& path,
                                 const std::function<void(double)>& progress = {});

/// Adds a record. The folder's history stays within about `size_limit` bytes: its older half is
/// dropped to make room. Throws Error if the disk is full, and then leaves no part of the record.
void append_history(const std::string& state_dir, const Status& status, std::size_t size_limit);

}  // namespace iogate

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "monitor/usage/store.hpp"

namespace iogate {

// Nothing in "align_liver" shows that "liver" is a sample. It shows when a user runs many names
// that differ in that word alone, and hardly repeats any. Such names are a family, "align_*".

/// The families that a class name may belong to: one for each word that leaves another.
std::vector<std::string> families_of(std::string_view name);

bool is_in_family(std::string_view name, std::string_view family);

/// Whether a class has had too few jobs to be taken for a kind of work of its own.
bool is_one_off(const JobClass& jobs, const History& history);

}  // namespace iogate

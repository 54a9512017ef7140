#pragma once

// Nothing in "align_liver" shows that "liver" is a sample. It shows when a user runs many names
// that differ in that word alone, and hardly repeats any. Such names are a family, "align_*".

#include <string>
#include <string_view>
#include <vector>

namespace iogate {

/// The families that a class name may belong to: one for each word that leaves another.
std::vector<std::string> families_of(std::string_view name);

}  // namespace iogate

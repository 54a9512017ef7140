#pragma once

#include "config/record.hpp"

namespace iogate {

/// How measured jobs change the weights of later ones.
struct LearnConfig {};

LearnConfig read_learn_config(Record& globals);

}  // namespace iogate

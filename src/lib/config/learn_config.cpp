#include "config/learn_config.hpp"

namespace iogate {

LearnConfig read_learn_config(Record& /*globals*/) { return {}; }

}  // namespace iogate

#pragma once

#include "common/service/messages.hpp"
#include "common/service/storage_map.hpp"
#include "gate/policy/classify.hpp"

namespace iogate::service {

/// The SE of a transfer: the one that it names, that of its file, that of the first of its
/// command's URLs and paths that is on one, its job's, or the default. Throws Error if there is
/// none.
ResourceId storage_for(const Transfer& transfer, const Config& config, const Classifier& classifier,
                       const traffic::StorageMap& map);

}  // namespace iogate::service

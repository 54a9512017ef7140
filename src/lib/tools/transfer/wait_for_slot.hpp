#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/service/locate.hpp"

namespace iogate::transfer {

/// Gets slots for this process, which is to exec() its command next. A process of its own holds
/// them until this one ends, however it ends. So nothing stands between the caller and the command.
///
/// `say` gets the lines for the user. Throws Error, with the cause, if the command is
/// to run without its turn. The process must have no other thread.
void wait_for_slots(const service::ServiceLocation& service, const service::Transfer& request,
                    std::optional<Seconds> max_wait,
                    const std::function<void(const std::string&)>& say);

}  // namespace iogate::transfer

#pragma once

#include <string>
#include <string_view>

namespace iogate {

/// For the first word that is nearly a tag, such as IOWeigth=0.8, what its writer may have meant.
/// Empty if there is none.
std::string spelling_hint(std::string_view comment);

}  // namespace iogate

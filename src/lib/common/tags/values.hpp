#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/tags/jdl.hpp"

/// What a scanned value means, given that prose may follow it.
namespace iogate::jdl {

/// Empty unless the value is one number that nothing after it could change: "0,8", "80 %" and
/// "1 / 2" are not 0, 80 and 1.
std::optional<double> number_of(const Value& value);

std::optional<bool> boolean_of(const Value& value);

/// The strings and unquoted words of a value, with lists flattened. Empty if it holds an ad, an
/// open bracket or an open quote, or is a list without braces.
std::optional<std::vector<std::string>> words_of(const Value& value);

}  // namespace iogate::jdl

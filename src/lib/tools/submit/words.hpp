#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Splitting and quoting for the two readers of a batch script: the shell and sbatch.
namespace iogate {

/// Splits at blanks, honouring quotes and backslashes as a shell does. Nothing is expanded, and a
/// quote without a partner is an ordinary character.
std::vector<std::string> split_arguments(std::string_view text);

/// The options on "#SBATCH" lines, or on lines of bare options, as sbatch reads them.
std::vector<std::string> split_directives(std::string_view text);

/// One shell word that stands for exactly `text`.
std::string shell_quote(std::string_view text);

/// One word of an "#SBATCH" line. Control characters become blanks. It holds a backslash only if
/// `text` does, because ARC passes the line through dash's echo.
std::string directive_quote(std::string_view text);

/// Removes every --comment from sbatch's arguments and returns the one that sbatch would use.
std::optional<std::string> take_comment(std::vector<std::string>& arguments);

}  // namespace iogate

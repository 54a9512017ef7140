#include "policy/verdict.hpp"

#include <fmt/core.h>

#include "util/text.hpp"

namespace iogate {
namespace {

/// Keeps the end of a long name, which is the part that tells files apart.
std::string shown(std::string_view name) {
  constexpr std::size_t kLimit = 120;
  if (name.empty()) return "same file";
  if (name.size() <= kLimit) return "file " + printable(name, kLimit);
  return "file ..." + printable(name.substr(name.size() - kLimit), kLimit);
}

}  // namespace

std::string describe(const Verdict& refusal, const Config& config, std::string_view file_name) {
  const std::string detail =
      fmt::format(fmt::runtime(refusal.cause->text), fmt::arg("have", refusal.have),
                  fmt::arg("need", refusal.need), fmt::arg("limit", refusal.limit),
                  fmt::arg("file", shown(file_name)),
                  fmt::arg("window", config.settings.same_file_window.count()));
  const bool named = refusal.resource < config.resources.size();
  return fmt::format("iogate: {}{}{}", named ? config.resources[refusal.resource].name + " " : "",
                     detail, refusal.fallback ? " (load unknown, fallback budget)" : "");
}

}  // namespace iogate

#include "common/state/coverage.hpp"

#include <fmt/format.h>

#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr std::size_t kLongestText = 300;

std::vector<std::string> texts_in(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list.items())
    texts.push_back(printable(item.text().value_or(""), kLongestText));
  return texts;
}

}  // namespace

Json to_json(const Coverage& coverage) {
  return Json::object({{"reporting", coverage.reporting},
                       {"silent", coverage.silent},
                       {"silent_names", coverage.silent_names},
                       {"cause", coverage.cause},
                       {"unnamed_mounts", coverage.unnamed_mounts}});
}

Coverage coverage_from(const Json& json) {
  return {.reporting = json["reporting"].count<int>(),
          .silent = json["silent"].count<int>(),
          .silent_names = texts_in(json["silent_names"]),
          .cause = printable(json["cause"].text().value_or(""), kLongestText),
          .unnamed_mounts = texts_in(json["unnamed_mounts"])};
}

std::string describe(const Coverage& coverage) {
  if (coverage.reporting == 0) return "no node has reported a job yet";
  return coverage.reporting == 1 ? "1 node reports"
                                 : fmt::format("{} nodes report", coverage.reporting);
}

std::vector<std::string> warnings_of(const Coverage& coverage) {
  std::vector<std::string> warnings;
  if (coverage.silent > 0) {
    warnings.push_back(fmt::format(
        "jobs have run that no node has measured, on {} of {} nodes ({}{}); {}", coverage.silent,
        coverage.silent + coverage.reporting, join(coverage.silent_names, ", "),
        coverage.silent > std::ssize(coverage.silent_names) ? ", ..." : "", coverage.cause));
  }
  if (!coverage.unnamed_mounts.empty()) {
    warnings.push_back(fmt::format(
        "jobs use network mounts that no SE names, and that are not protected: {}; give each a "
        "StorageName line with Mount=",
        join(coverage.unnamed_mounts, ", ")));
  }
  return warnings;
}

}  // namespace iogate

#include "node/cgroup/io_bytes.hpp"

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <vector>

#include "common/util/text.hpp"
#include "node/proc/proc.hpp"

namespace iogate::cgroups {
namespace {

namespace fs = std::filesystem;

/// Adds the disks and volumes that `top` is made of, at any depth.
void add_parts(const fs::path& top, std::set<std::string>& parts) {
  std::error_code ignored;
  for (std::vector<fs::path> left{top}; !left.empty();) {
    const fs::directory_iterator listed(left.back() / "slaves", ignored);
    left.pop_back();
    for (const fs::directory_entry& entry : listed) {
      const fs::path& part = entry.path();
      // A partition's IO is counted on its disk.
      std::string number;
      std::ifstream(part / (fs::exists(part / "partition", ignored) ? "../dev" : "dev")) >> number;
      if (parts.insert(number).second) left.push_back(part);
    }
  }
}

}  // namespace

std::optional<double> io_bytes(std::string_view text, const std::string& devices) {
  std::map<std::string, double> by_device;
  for (const std::string_view line : split(text, '\n')) {
    const std::string device(line.substr(0, line.find(' ')));
    if (device.find_first_not_of("0123456789:") != std::string::npos) continue;
    for (const char* key : {" rbytes=", " wbytes=", " Read ", " Write "}) {
      if (const std::optional<double> bytes = node::number_after(line, key))
        by_device[device] += *bytes;
    }
  }
  std::set<std::string> parts;
  for (const auto& [device, bytes] : by_device) add_parts(fs::path(devices) / device, parts);
  std::optional<double> total;
  for (const auto& [device, bytes] : by_device) {
    if (!parts.contains(device)) total = total.value_or(0) + bytes;
  }
  return total;
}

}  // namespace iogate::cgroups

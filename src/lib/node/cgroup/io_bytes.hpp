#pragma once

// The bytes that a cgroup has moved on block devices.

#include <optional>
#include <string>
#include <string_view>

namespace iogate::cgroups {

/// Bytes read and written, from the text of io.stat (v2) or io_service_bytes (v1). Empty if it
/// lists no device, as it does where block IO is not counted.
///
/// A volume or an array and the disks under it each list the same bytes, so only the topmost
/// counts. `devices` has a folder for each, as the kernel lays them out.
std::optional<double> io_bytes(std::string_view text,
                               const std::string& devices = "/sys/dev/block");

}  // namespace iogate::cgroups

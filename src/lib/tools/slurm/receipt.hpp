#pragma once

// For iogate explain: what a job or an array has done to the storage, and what would help it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/config/config.hpp"
#include "common/util/json.hpp"

namespace iogate {

/// `id` is as squeue takes it: 41, 41_3 or 41+1. The answer is that of read_receipt(), and null too
/// for a job that the user may not see. Throws Error if the record cannot be asked.
Json fetch_receipt(const Config& config, std::string_view id, std::optional<std::uint32_t> owner);

/// Adds its members and "advice" to the report, which may have newer figures from the gate. With a
/// null receipt, it adds the same members for a job that has done nothing.
void add_receipt(const Json& receipt, Json& report);

/// Whether the report's figures show more than a slight use of the storage.
bool is_measured_reader(const Json& report);

/// The lines for what the job has done, and for how long it was held.
std::string receipt_text(const Json& report);

}  // namespace iogate

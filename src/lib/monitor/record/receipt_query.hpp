#pragma once

// What the record has of one job, or of a whole array: the sum of its runs.

#include <optional>

#include "common/util/json.hpp"
#include "monitor/record/record.hpp"

namespace iogate {

struct ReceiptScope {
  /// Slurm's number for a job, or the id under which an array was submitted.
  std::uint32_t job = 0;
  /// Only this task of that array.
  std::optional<std::uint32_t> task{};
  /// Only if it is this user's.
  std::optional<std::uint32_t> uid{};
};

/// The members that "iogate explain --json" has from the record, as doc/record.md lists them. It
/// is null if the record has no such job.
Json read_receipt(JobRecord& record, const ReceiptScope& scope);

/// How receipts and audits spell amounts: added to a row, and as an entry of "usage".
Json with_amounts(Json row, const Amounts& used);
Json usage_json(const std::string& storage, const Amounts& used);

}  // namespace iogate

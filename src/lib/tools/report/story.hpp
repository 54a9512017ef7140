#pragma once

// The part of the report that tells what happened: the incidents, and who loaded the storage.

#include <functional>

#include "tools/report/chart.hpp"
#include "tools/report/report.hpp"
#include "tools/slurm/ask_record.hpp"

namespace iogate::report {

using AskRecord = std::function<UseByUser(const UseByUserQuestion&)>;

/// Adds the users to the incidents and SEs that the page shows. If `ask` throws Error, the page
/// says why they are missing.
void add_users(Report& report, const Config& config, const AskRecord& ask,
               const NameOfUser& name_of_user);

/// From the first reading of a section to its last. `calendar` is as in TimeSpan.
TimeSpan span_of(const Section& section, bool calendar);
/// One figure of a track over time. It is broken where the record has a gap.
Series line_of(const Track& track, std::optional<double> Point::*field, std::size_t colour);

/// The table with which the page opens.
std::string incidents_html(const Report& report);

/// A resource's slowdown, or else its load, above the streams of each user.
std::string story_charts(const Report& report, const Section& section);

}  // namespace iogate::report

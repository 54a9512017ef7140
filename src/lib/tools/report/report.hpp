#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/state/status.hpp"
#include "monitor/publish/incidents.hpp"
#include "tools/report/units.hpp"

namespace iogate::report {

/// One reading. What was not known then is empty.
struct Point {
  /// Since 1970 in a history, and since the start in a simulation.
  Seconds time{0};
  std::optional<double> load{}, throughput{}, streams{}, budget{}, slots_used{}, running{}, held{};
  /// In observe mode this stands in place of `held`.
  std::optional<double> would_hold{};
  std::optional<double> data_slowdown{}, metadata_slowdown{};
  /// Means since the reading before: the steps that the brake paused or would have, and the slots
  /// that transfers waited for.
  std::optional<double> paused{}, would_pause{}, awaited{};
};

struct Figure {
  /// Its name in JSON.
  std::string key;
  std::string label;
  std::optional<double> value;
  Unit unit = Unit::kNumber;
};

struct VoWait {
  std::string name;
  double jobs = 0;
  std::optional<double> mean{}, longest{}, most_held{};
};

/// One resource's history, or one contender's run.
struct Track {
  std::string name;
  /// In order of time.
  std::vector<Point> points{};
  /// The same keys in every track of a section.
  std::vector<Figure> figures{};
  std::vector<VoWait> vos{};
};

struct BudgetChange {
  Seconds time{0};
  double budget = 0;
  std::string reason;
};

/// All the time that one resource spent in one mode.
struct Part {
  Mode mode = Mode::kEnforce;
  /// The same keys in every part.
  std::vector<Figure> figures{};
  /// The waits of all jobs of the cluster.
  std::vector<VoWait> accounts{};
  /// Each cause's part of the time that jobs spent held.
  std::vector<std::pair<std::string, double>> causes{};
};

struct UserStreams {
  /// Empty for all further users together.
  std::string name;
  /// The means in equal parts of the section's time.
  std::vector<double> streams;
};

/// Tracks that share their charts.
struct Section {
  std::string name;
  std::string summary{};
  std::vector<Track> tracks{};
  std::optional<double> low{}, high{};
  bool is_storage = true;
  std::vector<Part> parts{};
  /// The latest few.
  std::vector<BudgetChange> changes{};
  /// Its figures are what the nodes feel.
  bool is_felt = false;
  /// The job service watched it.
  bool is_measured = false;
  std::vector<UserStreams> users{};
};

/// A page shows no more.
inline constexpr std::size_t kMostSections = 24;

struct Report {
  bool simulated = false;
  std::vector<Section> sections;
  /// In the order in which they began.
  std::vector<Incident> incidents{};
  /// Of their culprits, by uid.
  std::map<std::uint32_t, std::string> names{};
  /// Why users are missing, if they are.
  std::string users_note{};
};

struct Selection {
  /// One resource, ignoring case.
  std::optional<std::string> storage;
  /// Only this long before the last record.
  std::optional<Seconds> last;
};

/// One section for each resource, and no word of any user. Throws Error if nothing is selected.
Report from_history(std::vector<Status> history, const Selection& selection = {});

/// Reads what `iogate simulate --json` prints. Throws Error for any other document.
Report from_simulation(std::string_view text);

/// A longer step between two readings is a gap in the record.
Seconds longest_step(const std::vector<Point>& points);

/// The value, unless it is negative or absurdly large.
std::optional<double> plausible(std::optional<double> value);

/// The summary figures.
Json to_json(const Report& report);

/// A page that loads nothing else. Its size does not grow with the length of the record.
std::string to_html(const Report& report);

}  // namespace iogate::report

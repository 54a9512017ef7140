#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/service/messages.hpp"
#include "gate/policy/classify.hpp"
#include "tools/submit/site_view.hpp"

namespace iogate {

/// How the gate counts a job.
struct JobKind {
  double weight = 0;
  bool io_bound = false;
  std::vector<std::string> storage;
  /// Whether the SEs hold replicas, so that any one will do. Otherwise the job reads from all.
  bool replicas = false;
};

struct MatchRules {
  /// An IO-bound pilot may run CPU-bound payloads too.
  bool allow_cpu_bound = false;
  /// An IO-bound payload may not weigh more than its pilot.
  bool no_heavier = false;
};

struct Match {
  bool fits = false;
  std::string reason;
};

/// The payload as the site would count it. Throws Error if the site would refuse its tag.
JobKind weigh_payload(const Tag& tag, const SiteView& site, const JobFacts& facts);

Match match_payload(const JobKind& pilot, const JobKind& payload, const MatchRules& rules);
/// Whether the pilot's SE could take another stream. It could if nothing is known of it.
Match match_room(const JobKind& pilot, const service::StreamRoom& room);

}  // namespace iogate

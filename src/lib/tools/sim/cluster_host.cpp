#include "tools/sim/cluster_host.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "common/util/text.hpp"

namespace iogate::sim {
namespace {

using Phase = JobView::Phase;
using Wait = JobView::Wait;

constexpr ResourceId kStorage = 0;
constexpr std::size_t kLeastDepth = 2;
constexpr std::size_t kMostDepth = 4096;

VoId configured_vo(const Config& config, const std::string& name) {
  const auto found = std::find_if(config.vos.begin(), config.vos.end(), [&](const VoConfig& vo) {
    return iequals(vo.name, name) || std::count(vo.accounts.begin(), vo.accounts.end(), name) > 0;
  });
  return found == config.vos.end() ? 0 : static_cast<VoId>(found - config.vos.begin());
}

Config with_job_service(Config config) {
  config.job_service.addresses.emplace_back();
  return config;
}

}  // namespace

ClusterHost::ClusterHost(const Scenario& scenario, std::vector<JobState>& jobs, std::uint64_t seed,
                         bool has_tags)
    : scenario_(scenario),
      states_(jobs),
      has_tags_(has_tags),
      measuring_(with_job_service(scenario.config)),
      engine_(scenario.config, Mode::kEnforce, *this, seed) {
  for (const std::string& name : scenario.workload.vos) {
    vos_.push_back(configured_vo(scenario.config, name));
  }
}

std::vector<Offer> ClusterHost::offer(const Admission::Pass& pass, Seconds now) {
  now_ = now;
  idle_cores_ = pass.idle_cores;
  if (!pass.gated.empty() && pass.gated.back() >= next_new_) {
    next_new_ = pass.gated.back() + 1;
    request_sweep(Urgency::kSoon);
  }
  if (timer_.due() <= Time(now)) {
    depth_ = std::max(depth_ * 3 / 4, kLeastDepth);
    for (sweep(pass); !is_deep_enough(pass); sweep(pass)) depth_ = std::min(2 * depth_, kMostDepth);
  }
  std::vector<Offer> offers;
  for (const JobId id : gated_) {
    const JobState& job = states_[id];
    if (job.phase == Phase::kWaiting && job.wait != Wait::kParked)
      offers.push_back({id, job.boost > 0});
  }
  std::stable_partition(offers.begin(), offers.end(), [](Offer offer) { return offer.boosted; });
  return offers;
}

void ClusterHost::sweep(const Admission::Pass& pass) {
  struct Line {
    std::size_t length = 0;
    JobId last = 0;
  };
  std::unordered_map<std::uint32_t, Line> lines;
  gated_.clear();
  cut_after_.clear();
  for (std::size_t i = 0; i < std::min(pass.gated.size(), kMostDepth); ++i) {
    const JobId id = pass.gated[i];
    Line& line = lines[scenario_.workload.jobs[id].user];
    if (line.length < depth_) gated_.push_back(line.last = id);
    if (line.length++ == depth_) cut_after_.push_back(line.last);
  }
  listed_ = gated_;
  if (!pass.others.empty()) listed_.push_back(pass.others.front());
  // The clock stands still, so one slice does it all.
  timer_.begin(now());
  timer_.end(engine_.sweep(), now());
}

/// Whether a deeper sweep could start nothing more.
bool ClusterHost::is_deep_enough(const Admission::Pass& pass) const {
  int idle = pass.idle_cores;
  for (const JobId id : gated_) {
    if (states_[id].wait != Wait::kParked) idle -= scenario_.workload.jobs[id].cpus;
  }
  return idle < 0 || std::ranges::all_of(cut_after_, [this](JobId id) {
           const Cause* cause = states_[id].cause;
           return cause != nullptr && cause->kind <= Cause::Kind::kShare;
         });
}

Answer ClusterHost::ask(JobId id) {
  const Decision decision = engine_.admit(view_of(id));
  if (decision.answer == Answer::kPark) hold(id, Wait::kParked, decision.verdict, *decision.demand);
  if (decision.answer == Answer::kStart) states_[id].wait = Wait::kUntried;
  return decision.answer;
}

void ClusterHost::left_waiting(const Admission::Pass& pass) {
  for (const JobId id : listed_) {
    if (states_[id].wait == Wait::kUntried) states_[id].wait = Wait::kNodes;
  }
  if (!pass.others.empty()) states_[pass.others.front()].wait = Wait::kNodes;
}

void ClusterHost::started(JobId id, Seconds now) {
  now_ = now;
  engine_.start(view_of(id), weigh(id).demand);
  states_[id].phase = Phase::kRunning;
  states_[id].started = now;
}

void ClusterHost::ended(JobId id, Seconds now) {
  now_ = now;
  states_[id].phase = Phase::kSucceeded;
  engine_.end(view_of(id));
}

void ClusterHost::update(std::shared_ptr<const Inputs> inputs, Seconds now) {
  now_ = now;
  engine_.update(std::move(inputs));
}

JobView ClusterHost::view_of(JobId id) const {
  const Job& job = scenario_.workload.jobs[id];
  const JobState& state = states_[id];
  return {.id = id,
          .first_id = id,
          .fingerprint = !has_tags_ || job.weight > 0 || job.activity.file != 0 ? 1U : 0U,
          .rank = {0, id},
          .since = from_unix(std::floor(std::max(job.submit, state.started).count())),
          .cpus = static_cast<std::uint32_t>(job.cpus),
          .boost = state.boost,
          .phase = state.phase,
          .wait = state.wait};
}

Classification ClusterHost::weigh(JobId id) {
  const Job& job = scenario_.workload.jobs[id];
  if (!has_tags_) return classify(id);
  Classification weighed;
  Demand& demand = weighed.demand;
  demand = {{},       {},           static_cast<float>(std::min(job.weight, 1.0)),
            job.user, vos_[job.vo], kStorage};
  if (job.weight > 0) {
    demand.claims = {{kStorage, job.weight > scenario_.config.settings.cpu_bound, false,
                      static_cast<float>(job.weight * job.cpus)}};
  }
  if (job.activity.file != 0) demand.files = {{job.activity.file, kStorage}};
  return weighed;
}

Classification ClusterHost::classify(JobId id) const {
  const Job& job = scenario_.workload.jobs[id];
  Classification weighed =
      classifier_.classify(Tag{}, {.account = scenario_.workload.vos[job.vo],
                                   .name = "work",
                                   .uid = job.vo,
                                   .cpus = static_cast<std::uint32_t>(job.cpus),
                                   .costs = engine_.costs()});
  // Users are not told apart in a VO's class, so they share its scouts too.
  weighed.demand.user = weighed.demand.is_scout() ? job.vo : job.user;
  weighed.demand.vo = vos_[job.vo];
  return weighed;
}

Run ClusterHost::run_of(JobId id) const {
  const Job& job = scenario_.workload.jobs[id];
  Run run{.job = id,
          .kind = classify(id).kind.value(),
          .cpus = static_cast<std::uint32_t>(job.cpus),
          .started = WallTime(states_[id].started)};
  if (states_[id].phase != Phase::kRunning) run.ended = wall();
  return run;
}

Obstacle ClusterHost::probe(JobId id) {
  return scenario_.workload.jobs[id].cpus <= idle_cores_ ? Obstacle::kNone : Obstacle::kBusyNodes;
}

void ClusterHost::hold(JobId id, Wait wait, const Verdict& verdict, const Demand& /*demand*/) {
  states_[id].wait = wait;
  states_[id].cause = verdict.cause;
}

void ClusterHost::release(JobId id) {
  states_[id].wait = Wait::kUntried;
  states_[id].cause = nullptr;
}

}  // namespace iogate::sim

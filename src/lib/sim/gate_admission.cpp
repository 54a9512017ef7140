#include <algorithm>
#include <unordered_map>

#include "policy/boost_turns.hpp"
#include "policy/gate.hpp"
#include "sim/admission.hpp"
#include "util/text.hpp"

namespace iogate::sim {
namespace {

constexpr ResourceId kStorage = 0;
// A plan covers the front of the queue only, or a run would take quadratic time.
constexpr std::size_t kLeastDepth = 8;
constexpr std::size_t kMostDepth = 4096;

/// Whether the jobs behind one with this verdict have to wait as well.
bool ends_line(const Verdict& verdict) {
  return verdict.cause == Cause::kLoad || verdict.cause == Cause::kBudget ||
         verdict.cause == Cause::kPace || verdict.cause == Cause::kQueue;
}

VoId configured_vo(const Config& config, const std::string& name) {
  const auto found = std::find_if(config.vos.begin(), config.vos.end(), [&](const VoConfig& vo) {
    return iequals(vo.name, name) || std::count(vo.accounts.begin(), vo.accounts.end(), name) > 0;
  });
  return found == config.vos.end() ? 0 : static_cast<VoId>(found - config.vos.begin());
}

class GateAdmission final : public Admission {
 public:
  explicit GateAdmission(const Scenario& scenario) : scenario_(&scenario) {
    for (int i = 0; i < scenario.cluster.count; ++i) {
      const std::uint64_t seed = mix(scenario.seed, i);
      sites_.push_back(
          {Gate(scenario.config, seed), make_controller(scenario.config, kStorage, seed)});
    }
    for (const std::string& name : scenario.workload.vos) {
      vos_.push_back(configured_vo(scenario.config, name));
    }
  }

  bool gates(const Job& job) const override {
    return job.activity.file != 0 || scenario_->io_bound(job);
  }

  std::vector<Offer> offer(const Pass& pass, Storage& storage) override {
    Site& site = sites_[pass.cluster];
    site.others_wait = pass.others_wait;
    if (!pass.others_wait) site.turns.forgive();
    site.depth = std::max(site.depth * 3 / 4, kLeastDepth);
    while (!plan(site, pass, Time(storage.now())))
      site.depth = std::min(2 * site.depth, kMostDepth);
    std::vector<Offer> offers;
    for (const Waiting& job : site.front) {
      if (job.verdict.admitted()) offers.push_back({job.id, job.boost > 0 && site.turns.allowed()});
    }
    std::stable_partition(offers.begin(), offers.end(), [](Offer offer) { return offer.boosted; });
    return offers;
  }

  void started(JobId id, Seconds now) override {
    const Job& job = scenario_->workload.jobs[id];
    Site& site = sites_[job.cluster];
    Verdict verdict{.resource = kStorage};
    bool overtook = false;
    if (gates(job)) {
      const auto ticket = std::partition_point(site.front.begin(), site.front.end(),
                                               [&](const Waiting& other) { return other.id < id; });
      verdict = ticket->verdict;
      overtook = ticket->boost > 0 && site.turns.allowed() && site.others_wait;
    }
    site.turns.note_start(job.cpus, overtook, scenario_->cluster.cores);
    if (!gates(job) && job.weight == 0) return;
    site.gate.start(id, demand(id), verdict, now - job.submit, Time(now));
    demands_.erase(id);
  }

  void ended(JobId id, Seconds now) override {
    sites_[scenario_->workload.jobs[id].cluster].gate.finish(id, Outcome::kSucceeded, Time(now));
  }

  std::optional<double> poll(std::size_t cluster, const Observation& seen, Seconds now) override {
    Site& site = sites_[cluster];
    Signal signal{seen.load, std::nullopt};
    if (site.controller) {
      Observation full = seen;
      full.usage = site.gate.usage(kStorage, Time(now));
      const Advice advice = site.controller->update(full, Time(now));
      signal = {advice.load ? advice.load : seen.load, advice.budget, advice.file_pace};
    }
    site.gate.observe(kStorage, signal, Time(now));
    return site.gate.resource(kStorage).limits(Time(now)).budget;
  }

 private:
  struct Site {
    Gate gate;
    std::unique_ptr<Controller> controller;
    BoostTurns turns{};
    bool others_wait = false;
    std::size_t depth = kLeastDepth;
    std::vector<Waiting> front{};
  };

  /// Returns whether a deeper plan could start nothing more.
  bool plan(Site& site, const Pass& pass, Time now) {
    site.front.clear();
    for (std::size_t i = 0; i < std::min(site.depth, pass.gated.size()); ++i) {
      const JobId id = pass.gated[i];
      site.front.push_back({id, &demand(id), Time(scenario_->workload.jobs[id].submit)});
    }
    site.gate.plan(site.front, now);
    if (site.front.size() == pass.gated.size() || site.depth == kMostDepth) return true;
    int idle = pass.idle_cores;
    for (const Waiting& job : site.front) {
      if (job.verdict.admitted()) idle -= scenario_->workload.jobs[job.id].cpus;
    }
    const bool shared = !scenario_->config.resources[kStorage].shares.empty();
    return idle < 0 || (!shared && ends_line(site.front.back().verdict));
  }

  const Demand& demand(JobId id) {
    const auto [entry, fresh] = demands_.try_emplace(id);
    Demand& demand = entry->second;
    if (!fresh) return demand;
    const Job& job = scenario_->workload.jobs[id];
    demand = {{}, {}, static_cast<float>(job.weight), job.user, vos_[job.vo], kStorage};
    if (job.weight > 0) {
      demand.claims = {
          {kStorage, scenario_->io_bound(job), false, static_cast<float>(job.slots())}};
    }
    if (job.activity.file != 0) demand.files = {{job.activity.file, kStorage}};
    return demand;
  }

  const Scenario* scenario_;
  std::vector<Site> sites_;
  std::vector<VoId> vos_;
  /// Of the waiting jobs that a plan has reached.
  std::unordered_map<JobId, Demand> demands_;
};

}  // namespace

std::unique_ptr<Admission> gate_admission(const Scenario& scenario) {
  return std::make_unique<GateAdmission>(scenario);
}

}  // namespace iogate::sim

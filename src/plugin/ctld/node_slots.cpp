#include "plugin/ctld/node_slots.hpp"

#include "common/util/hash.hpp"
#include "gate/policy/judge.hpp"
#include "plugin/ctld/job_cpus.hpp"
#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

constexpr Cause kNodeSlots{"node_slots", Cause::Kind::kOther,
                           "no free node has {need:.5g} IO slots left",
                           "no free node has enough IO slots left"};

/// Crowded-out jobs stay away at least this long, so that the others get a scheduling pass, and
/// at most that long, in case a node has come back.
constexpr Seconds kLeastCrowding{0.5};
constexpr Seconds kMostCrowding{10};
constexpr std::size_t kMaxCrowdings = 256;
/// A job's first few files are enough to tell where its like are running.
constexpr std::size_t kSpreadFiles = 4;
constexpr int kMaxRetries = 8;
constexpr double kEmpty = 1e-6;

template <typename Visit>
void for_each_node(bitstr_t* nodes, Visit visit) {
  const auto last = static_cast<int>(bit_fls(nodes));
  for (auto node = static_cast<int>(bit_ffs(nodes)); node >= 0 && node <= last; ++node) {
    if (bit_test(nodes, node) != 0) visit(node);
  }
}

/// Equal for jobs that may use the same nodes.
std::uint64_t kind_of(const job_record_t* job) {
  const auto* details = job->details;
  std::uint64_t kind = std::max(details->min_nodes, 1U);
  for (const char* text : {job->partition, job->resv_name, job->tres_per_node, job->tres_per_job,
                           details->features, details->req_nodes, details->exc_nodes}) {
    kind = mix(kind, stable_hash(view(text)));
  }
  return kind;
}

/// What the job costs on its nodes together.
float slots_of(const Demand& demand, std::uint32_t cpus) {
  const bool io_bound = std::any_of(demand.claims.begin(), demand.claims.end(), [&](Claim claim) {
    return claim.io_bound && claim.resource == demand.storage;
  });
  if (io_bound && demand.io_streams > 0) return demand.io_streams;
  return io_bound ? demand.weight * static_cast<float>(cpus) : 0;
}

/// The least that the job puts on any one of its nodes.
double least_per_node(const job_record_t* job, double slots) {
  const auto* details = job->details;
  if (details->max_nodes == 1) return slots;
  const double cpus = std::max<double>(details->pn_min_cpus, 1);
  return slots * std::min(1.0, cpus / expected_cpus(job));
}

}  // namespace

NodeSlots::NodeSlots(const Config& config) : default_limit_(config.settings.node_slots) {
  for (const NodeConfig& line : config.nodes) {
    const Bitmap nodes(nodes_named(line.names.c_str()));
    if (nodes) for_each_node(nodes.get(), [&](int node) { limits_[node] = line.slots; });
  }
}

/// Divides the job's slots among its nodes, by their CPUs.
std::vector<NodeSlots::Part> NodeSlots::parts_of(const job_record_t* job, double slots) {
  std::vector<Part> parts;
  const job_resources_t* resources = job->job_resrcs;
  if (resources == nullptr || resources->node_bitmap == nullptr || resources->cpus == nullptr) {
    return parts;
  }
  double total = 0;
  for_each_node(resources->node_bitmap, [&](int node) {
    if (parts.size() == resources->nhosts) return;
    parts.push_back({node, static_cast<double>(resources->cpus[parts.size()])});
    total += parts.back().slots;
  });
  for (Part& part : parts) part.slots *= slots / std::max(total, 1.0);
  return parts;
}

void NodeSlots::add(const job_record_t* job, const Demand& demand) {
  // Slurm tries growing sets of nodes, so the job may have failed on one before it succeeded.
  std::erase_if(crowded_, [&](const Crowding& crowding) {
    return crowding.job == job->job_id || crowding.job == job->array_job_id;
  });
  if (!demand.can_be_held() || placed_.contains(job->job_id)) return;
  Placed& placed = placed_[job->job_id] = {parts_of(job, slots_of(demand, job->total_cpus)), {}};
  for (std::size_t i = 0; i < std::min(demand.files.size(), kSpreadFiles); ++i) {
    placed.files.push_back(demand.files[i].key);
  }
  for (const Part& part : placed.parts) {
    if (part.node >= std::ssize(used_)) used_.resize(part.node + 1);
    used_[part.node] += part.slots;
    for (const FileKey file : placed.files) ++readers_[file][part.node];
  }
}

void NodeSlots::remove(JobId id, Time now) {
  last_end_ = now;
  const auto entry = placed_.extract(id);
  if (entry.empty()) return;
  for (const Part& part : entry.mapped().parts) {
    used_[part.node] -= part.slots;
    if (used_[part.node] < kEmpty) used_[part.node] = 0;
    for (const FileKey file : entry.mapped().files) {
      auto& nodes = readers_[file];
      if (--nodes[part.node] == 0) nodes.erase(part.node);
      if (nodes.empty()) readers_.erase(file);
    }
  }
}

double NodeSlots::used(int node) const { return node < std::ssize(used_) ? used_[node] : 0; }

/// A job larger than the limit may have a node's IO to itself.
bool NodeSlots::has_room(int node, double slots) const {
  if (slots == 0 || used(node) == 0) return true;
  const auto own = limits_.find(node);
  const std::optional<double> limit = own != limits_.end() ? own->second : default_limit_;
  return !limit || fits(used(node) + slots, *limit);
}

std::vector<Bitmap> NodeSlots::tiers(const Demand& demand, bitstr_t* allowed) const {
  using Load = std::pair<int, double>;
  const auto load_of = [&](int node) {
    Load load{0, used(node)};
    for (std::size_t i = 0; i < std::min(demand.files.size(), kSpreadFiles); ++i) {
      const auto file = readers_.find(demand.files[i].key);
      if (file == readers_.end()) continue;
      if (const auto at = file->second.find(node); at != file->second.end())
        load.first += at->second;
    }
    return load;
  };
  std::vector<Load> loads;
  for_each_node(allowed, [&](int node) { loads.push_back(load_of(node)); });
  std::sort(loads.begin(), loads.end());
  loads.erase(std::unique(loads.begin(), loads.end()), loads.end());

  std::vector<Bitmap> sets;
  // Doubling keeps the number of stock tests logarithmic.
  for (std::size_t count = 1; count < loads.size(); count *= 2) {
    Bitmap& set = sets.emplace_back(bit_copy(allowed));
    for_each_node(allowed, [&](int node) {
      if (load_of(node) > loads[count - 1]) bit_clear(set.get(), node);
    });
  }
  sets.emplace_back(bit_copy(allowed));
  return sets;
}

/// Only the result shows how many CPUs land on each node, so a node that would go over its limit
/// is dropped and the test repeated.
int NodeSlots::try_nodes(job_record_t* job, double slots, bitstr_t* nodes, bool may_preempt,
                         const StockTest& stock) const {
  const std::uint64_t memory = job->details->pn_min_memory;
  bitstr_t* required = job->details->req_node_bitmap;
  for (int attempt = 0; attempt < kMaxRetries; ++attempt) {
    if (bit_ffs(nodes) < 0 || (required != nullptr && bit_super_set(required, nodes) == 0)) break;
    const Bitmap chosen(bit_copy(nodes));
    if (const int result = stock(chosen.get(), may_preempt); result != SLURM_SUCCESS) {
      job->details->pn_min_memory = memory;
      return result;
    }
    bool within = true;
    std::vector<Part> parts = parts_of(job, slots);
    if (parts.empty()) {
      // A choice that needs preemption comes without CPUs, and must be checked before jobs are
      // ended.
      const double each = slots / std::max<double>(bit_set_count(chosen.get()), 1);
      for_each_node(chosen.get(), [&](int node) { parts.push_back({node, each}); });
    }
    for (const Part& part : parts) {
      if (has_room(part.node, part.slots)) continue;
      bit_clear(nodes, part.node);
      within = false;
    }
    if (within) {
      bit_copybits(nodes, chosen.get());
      return SLURM_SUCCESS;
    }
    job->details->pn_min_memory = memory;
    free_job_resources(&job->job_resrcs);
  }
  return ESLURM_NODES_BUSY;
}

int NodeSlots::place(job_record_t* job, const Demand& demand, bitstr_t* nodes, bool run_now,
                     const StockTest& stock, Time now) {
  const float slots = slots_of(demand, expected_cpus(job));
  const double least = least_per_node(job, slots);
  const Bitmap allowed(bit_copy(nodes));
  for_each_node(nodes, [&](int node) {
    if (!has_room(node, least)) bit_clear(allowed.get(), node);
  });
  if (!run_now) {
    bit_and(nodes, allowed.get());
    return bit_ffs(nodes) < 0 ? ESLURM_NODES_BUSY : stock(nodes, true);
  }

  std::vector<Bitmap> sets = tiers(demand, allowed.get());
  // Slurm's own choice by topology matters more to a job on several nodes.
  if (job->details->min_nodes > 1) sets.erase(sets.begin(), sets.end() - 1);
  // The stock plugin's own refusal is passed on: for a missing licence it keeps the partition open.
  int result = ESLURM_NODES_BUSY;
  for (const Bitmap& set : sets) {
    result = try_nodes(job, slots, set.get(), &set == &sets.back(), stock);
    if (result != SLURM_SUCCESS) continue;
    bit_copybits(nodes, set.get());
    return SLURM_SUCCESS;
  }

  if (bit_equal(sets.back().get(), nodes) != 0) return result;
  const std::uint64_t memory = job->details->pn_min_memory;
  const bool only_for_room = stock(Bitmap(bit_copy(nodes)).get(), false) == SLURM_SUCCESS;
  job->details->pn_min_memory = memory;
  free_job_resources(&job->job_resrcs);
  if (only_for_room && crowded_.size() < kMaxCrowdings) {
    crowded_.push_back({job->job_id, kind_of(job), now});
  }
  return result;
}

bool NodeSlots::is_current(const Crowding& crowding, Time now) const {
  return now < crowding.since + (last_end_ < crowding.since ? kMostCrowding : kLeastCrowding);
}

Verdict NodeSlots::check(const job_record_t* job, const Demand& demand, Time now) const {
  const float slots = slots_of(demand, expected_cpus(job));
  if (slots == 0) return {};
  const std::uint64_t kind = kind_of(job);
  const bool crowded = std::any_of(crowded_.begin(), crowded_.end(), [&](const Crowding& crowding) {
    return crowding.kind == kind && is_current(crowding, now);
  });
  return crowded ? hold(kNodeSlots, demand.storage, 0, slots) : Verdict{};
}

void NodeSlots::expire(Time now) {
  std::erase_if(crowded_, [&](const Crowding& crowding) { return !is_current(crowding, now); });
}

}  // namespace iogate::ctld

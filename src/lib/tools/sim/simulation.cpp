#include "tools/sim/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/util/error.hpp"

namespace iogate::sim {
namespace {

struct Cluster {
  Sensor sensor;
  int idle = 0;
  Queue gated{};
  Queue others{};
  double slots_used = 0;
  double contended_slots = 0;
};

Seconds next_multiple(Seconds after, Seconds step) {
  return (std::floor(after / step + 1e-9) + 1) * step;
}

class Simulation {
 public:
  Simulation(const Scenario& scenario, Admission& admission)
      : scenario_(scenario),
        jobs_(scenario.workload.jobs),
        admission_(admission),
        storage_(scenario.storage),
        execution_(jobs_, storage_, admission.steerers()),
        random_(~scenario.seed),
        waits_(jobs_.size()),
        started_(jobs_.size()) {
    for (int i = 0; i < scenario.cluster.count; ++i) {
      clusters_.push_back({Sensor(scenario.sensor, mix(scenario.seed, i)), scenario.cluster.cores});
    }
  }

  Result run(const Progress& progress) {
    std::size_t next_report = 0;
    while (ended_ < jobs_.size()) {
      step();
      if (!progress || ended_ < next_report) continue;
      progress(static_cast<double>(ended_) / static_cast<double>(jobs_.size()));
      next_report = ended_ + jobs_.size() / 100 + 1;
    }
    return result();
  }

 private:
  void step() {
    const Seconds before = now_;
    now_ = next_time();
    allocated_ += (now_ - before) * busy_cores_;
    for (const JobId id : execution_.advance(now_)) end(id);
    for (; submitted_ < jobs_.size() && jobs_[submitted_].submit <= now_; ++submitted_) {
      const Job& job = jobs_[submitted_];
      Cluster& cluster = clusters_[job.cluster];
      (admission_.gates(job) ? cluster.gated : cluster.others).push_back(submitted_);
    }
    for (; !starting_.empty() && starting_.front().first <= now_; starting_.pop_front()) {
      const JobId id = starting_.front().second;
      execution_.begin(id);
      admission_.arrived(id);
    }
    if (now_ >= next_poll_) poll();
    if (now_ < next_pass_) return;
    next_pass_ = next_multiple(now_, scenario_.cluster.pass_interval);
    ++passes_;
    for (std::size_t i = 0; i < clusters_.size(); ++i) schedule((passes_ + i) % clusters_.size());
  }

  /// Job ends are not among the steps: the scheduler only learns of them at its next pass.
  Seconds next_time() {
    const bool submissions = submitted_ < jobs_.size();
    if (submitted_ == ended_) return std::max(now_, jobs_[submitted_].submit);
    Seconds next = next_poll_;
    if (submitted_ > launched_) {
      next = std::min(next, next_pass_);
    } else if (submissions) {
      next = std::min(next, jobs_[submitted_].submit);
    } else {
      next = std::min(next, execution_.next_event().value_or(next));
    }
    if (!starting_.empty()) next = std::min(next, starting_.front().first);
    return std::max(next, now_);
  }

  /// Starts jobs in priority order until one does not fit.
  void schedule(std::size_t index) {
    Cluster& cluster = clusters_[index];
    const Admission::Pass pass{index, cluster.gated, cluster.others, cluster.idle};
    const std::vector<Offer> offers = admission_.offer(pass, storage_);
    auto offer = offers.begin();
    JobId last_gated = 0;
    while (offer != offers.end() || !cluster.others.empty()) {
      const bool gated =
          cluster.others.empty() ||
          (offer != offers.end() && (offer->boosted || offer->id < cluster.others[0]));
      const JobId id = gated ? offer->id : cluster.others.front();
      const Answer answer = gated ? admission_.ask(id) : Answer::kStart;
      if (answer == Answer::kKeepNodes ||
          (answer == Answer::kStart && jobs_[id].cpus > cluster.idle)) {
        admission_.left_waiting(pass);
        break;
      }
      if (answer == Answer::kStart) start(id);
      if (gated) {
        last_gated = std::max(last_gated, id);
        ++offer;
      } else {
        cluster.others.pop_front();
      }
    }
    if (offer == offers.begin()) return;
    const auto passed = std::upper_bound(cluster.gated.begin(), cluster.gated.end(), last_gated);
    cluster.gated.erase(
        std::remove_if(cluster.gated.begin(), passed, [&](JobId id) { return started_[id]; }),
        passed);
  }

  void start(JobId id) {
    admission_.started(id, now_);
    occupy(jobs_[id], 1);
    started_[id] = true;
    ++launched_;
    waits_[id] = now_ - jobs_[id].submit;
    const ClusterSpec& cluster = scenario_.cluster;
    const Seconds jitter = cluster.start_jitter * random_.exponential(1);
    starting_.emplace_back(now_ + cluster.start_delay + jitter, id);
  }

  void end(JobId id) {
    admission_.ended(id, now_);
    occupy(jobs_[id], -1);
    ++ended_;
  }

  void occupy(const Job& job, int sign) {
    clusters_[job.cluster].idle -= sign * job.cpus;
    clusters_[job.cluster].slots_used += sign * job.slots();
    busy_cores_ += sign * job.cpus;
    if (scenario_.io_bound(job)) io_running_ += sign;
  }

  void poll() {
    next_poll_ = next_multiple(now_, scenario_.config.poll_interval);
    const bool contended = std::none_of(clusters_.begin(), clusters_.end(),
                                        [](const Cluster& own) { return own.gated.empty(); });
    Sample sample;
    for (std::size_t i = 0; i < clusters_.size(); ++i) {
      Cluster& cluster = clusters_[i];
      const std::optional<double> budget = admission_.poll(i, cluster.sensor.read(storage_), now_);
      if (budget) sample.budget = sample.budget.value_or(0) + *budget;
      if (contended) cluster.contended_slots += cluster.slots_used;
      sample.slots_used += std::max(cluster.slots_used, 0.0);
      sample.held += static_cast<int>(cluster.gated.size());
    }
    if (polls_++ % polls_per_sample_ == 0) record(sample);
  }

  void record(Sample sample) {
    sample.time = now_;
    sample.streams = storage_.streams();
    sample.load = sample.streams / storage_.optimum();
    if (now_ > sampled_at_) {
      sample.throughput = (storage_.bytes() - sampled_bytes_) / (now_ - sampled_at_).count();
    }
    sample.running = io_running_;
    sample.busy_cores = busy_cores_;
    sampled_at_ = now_;
    sampled_bytes_ = storage_.bytes();
    if (series_.size() == Result::kMostSamples) {
      for (std::size_t i = 0; 2 * i < series_.size(); ++i) series_[i] = series_[2 * i];
      series_.resize(series_.size() / 2);
      polls_per_sample_ *= 2;
    }
    series_.push_back(sample);
  }

  Result result() {
    Result result;
    result.makespan = std::max(now_ - jobs_.front().submit, Seconds(1e-9));
    Seconds work{0};
    std::vector<std::vector<Seconds>> by_vo(scenario_.workload.vos.size());
    for (std::size_t id = 0; id < jobs_.size(); ++id) {
      work += jobs_[id].activity.runtime * jobs_[id].cpus;
      by_vo.at(jobs_[id].vo).push_back(waits_[id]);
    }
    const double cores = static_cast<double>(scenario_.cluster.cores) * scenario_.cluster.count;
    result.throughput = work / result.makespan;
    result.cpu_use = result.throughput / cores;
    result.cpu_allocated = allocated_ / result.makespan / cores;
    result.overloaded = storage_.overloaded();
    result.waits = summarise_waits("", std::move(waits_));
    for (std::size_t vo = 0; vo < by_vo.size(); ++vo) {
      if (by_vo[vo].empty()) continue;
      result.vo_waits.push_back(summarise_waits(scenario_.workload.vos[vo], std::move(by_vo[vo])));
    }
    double contended = 0;
    for (const Cluster& cluster : clusters_) contended += cluster.contended_slots;
    for (const Cluster& cluster : clusters_) {
      if (contended > 0) result.cluster_shares.push_back(cluster.contended_slots / contended);
    }
    result.series = std::move(series_);
    return result;
  }

  const Scenario& scenario_;
  const std::vector<Job>& jobs_;
  Admission& admission_;
  Storage storage_;
  Execution execution_;
  Random random_;
  std::vector<Cluster> clusters_;
  /// Started jobs, and when each reaches the storage.
  std::deque<std::pair<Seconds, JobId>> starting_;
  std::vector<Seconds> waits_;
  std::vector<bool> started_;
  JobId submitted_ = 0;
  std::size_t launched_ = 0;
  std::size_t ended_ = 0;
  int busy_cores_ = 0;
  int io_running_ = 0;
  Seconds now_{0};
  Seconds next_poll_{0};
  Seconds next_pass_{0};
  std::size_t passes_ = 0;
  std::size_t polls_ = 0;
  std::size_t polls_per_sample_ = 1;
  Seconds allocated_{0};
  Seconds sampled_at_{0};
  double sampled_bytes_ = 0;
  std::vector<Sample> series_;
};

}  // namespace

Result run(const Scenario& scenario, Admission& admission, const Progress& progress) {
  if (scenario.workload.jobs.empty()) throw Error("there are no jobs to simulate");
  for (const Job& job : scenario.workload.jobs) {
    if (job.cpus <= scenario.cluster.cores) continue;
    throw Error("a job needs {} cores, but the cluster has {}", job.cpus, scenario.cluster.cores);
  }
  return Simulation(scenario, admission).run(progress);
}

}  // namespace iogate::sim

#include "plugin/ctld/learner.hpp"

#include "common/util/error.hpp"
#include "plugin/ctld/job_env.hpp"
#include "plugin/ctld/job_record.hpp"

namespace iogate::ctld {
namespace {

constexpr std::size_t kMaxArrivals = 10000;
/// The gap between two saves is at least this many times the cost of one.
constexpr double kGapPerSave = 50;
constexpr std::string_view kStartName = "IOGATE_START_NAME";
constexpr std::string_view kStartComment = "IOGATE_START_COMMENT";

/// A job with a bad tag has run as an untagged one.
Tag tag_in(std::string_view comment, const TagOptions& options, const Site& site) {
  try {
    return read_tag(comment, options, site.classifier.attributes());
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

bool Learner::is_report(const job_desc_msg_t* request) {
  return job_id_of(*request) != NO_VAL && iogate::is_report(view(request->script));
}

void Learner::remember_start(job_record_t* job, const job_desc_msg_t* update) {
  if (job->details == nullptr) return;
  const auto remember = [job](std::string_view variable, const char* now, const char* next) {
    if (next == nullptr) return;
    if (IS_JOB_PENDING(job)) return unset_variable(job, variable);
    if (!get_variable(job, variable)) set_variable(job, variable, view(now));
  };
  remember(kStartName, job->name, update->name);
  remember(kStartComment, job->comment, update->comment);
}

int Learner::receive(const Site& site, const job_desc_msg_t* request, uid_t sender) {
  if (!validate_slurm_user(sender)) return ESLURM_ACCESS_DENIED;
  const job_record_t* job = find_job_record(job_id_of(*request));
  if (job == nullptr) return ESLURM_INVALID_JOB_ID;
  // A run that was cut short by a requeue teaches nothing.
  if (IS_JOB_PENDING(job)) return ESLURM_ALREADY_DONE;
  StepReport report;
  try {
    report = decode_report(request->script);
  } catch (const Error& failure) {
    debug("iogate: report on JobId=%u refused: %s", job->job_id, failure.what());
    return EINVAL;
  }
  // The steps of an allocation may follow one another. Slurm's times are whole seconds.
  const time_t end = IS_JOB_FINISHED(job) ? job->end_time : time(nullptr);
  if (job->batch_flag == 0) {
    report.used.wall =
        std::max<Seconds>(report.used.wall, std::chrono::seconds(end - job->start_time - 1));
  }
  const std::string_view comment = get_variable(job, kStartComment).value_or(view(job->comment));
  const Tag tag = tag_in(comment, tag_options_of(job), site);
  const std::uint32_t cpus = std::max(job->total_cpus, 1U);
  const std::optional<double> declared = tag.io_streams
                                             ? std::min(*tag.io_streams / cpus, 1.0)
                                             : declared_weight(tag, site.config.intensity_scale);
  const std::string_view name = get_variable(job, kStartName).value_or(view(job->name));
  const VoId vo = site.classify(job, 1, nullptr).demand.vo;
  Arrival arrival{
      {job->user_id, class_of(site_vo(site.config, vo, view(job->account)), tag, name, comment)},
      {job->job_id, std::chrono::system_clock::from_time_t(job->start_time), wall_now(), cpus,
       declared, report.used},
      report.batch || job->batch_flag == 0};
  const std::lock_guard lock(mutex_);
  if (arrivals_.size() == kMaxArrivals) return ENOBUFS;
  arrivals_.push_back(std::move(arrival));
  return ESLURM_ALREADY_DONE;
}

bool Learner::work(const std::shared_ptr<const Site>& site) {
  const Config& config = site->config;
  bool changed = std::exchange(site_, site) != site;
  changed = reload(config) || changed;
  std::unique_lock lock(mutex_);
  const std::vector<Arrival> arrivals = std::exchange(arrivals_, {});
  lock.unlock();
  for (const Arrival& arrival : arrivals) store_.add(arrival.key, arrival.step, arrival.whole);
  // Forgetting alone is not saved, so a controller on standby never writes.
  changed = store_.forget_before(wall_now() - config.learn.max_age) || changed;
  unsaved_ = unsaved_ || !arrivals.empty();
  const bool taught = (changed || !arrivals.empty()) && teach(config);
  has_loaded_ = true;
  if (unsaved_ && steady_now() >= next_save_) save();
  return taught;
}

bool Learner::reload(const Config& config) {
  if (!file_.follow(usage_path(config.state_dir))) return false;
  store_ = {};
  unsaved_ = false;
  try {
    store_ = file_.load();
  } catch (const Error& failure) {
    error("iogate: %s; learning starts afresh, and %s", failure.what(), file_.set_aside().c_str());
  }
  return true;
}

void Learner::save() {
  const Time began = steady_now();
  try {
    file_.save(store_);
    unsaved_ = false;
    save_problem_.clear();
  } catch (const Error& failure) {
    if (std::exchange(save_problem_, failure.what()) != failure.what()) {
      error("iogate: %s", failure.what());
    }
  }
  next_save_ = began + kGapPerSave * (steady_now() - began);
}

bool Learner::teach(const Config& config) {
  auto weights = std::make_shared<const LearnedWeights>(store_, config);
  if (weights->empty()) weights = nullptr;
  const std::lock_guard lock(mutex_);
  if (weights && weights_ ? *weights == *weights_ : weights == weights_) return false;
  weights_.swap(weights);
  return true;
}

void Learner::publish() {
  const std::lock_guard lock(mutex_);
  Site::learned() = weights_;
}

}  // namespace iogate::ctld

#include "monitor/daemon/heavy_users.hpp"

#include <algorithm>
#include <mutex>

#include "common/util/users.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMostUsers = 5;
/// A user with fewer streams is not worth a time series.
constexpr double kLeastStreams = 0.1;

std::vector<std::pair<std::uint32_t, double>> heaviest_of(const ByUser& streams) {
  std::vector<std::pair<std::uint32_t, double>> users(streams.begin(), streams.end());
  std::erase_if(users, [](const auto& user) { return user.second < kLeastStreams; });
  std::ranges::stable_sort(users, std::greater(), &std::pair<std::uint32_t, double>::second);
  users.resize(std::min(users.size(), kMostUsers));
  return users;
}

}  // namespace

struct HeavyUsers::Names {
  std::mutex mutex;
  std::map<std::uint32_t, std::string> known;
  bool is_looking = false;
};

HeavyUsers::HeavyUsers(DetachedThreads threads)
    : threads_(std::move(threads)), names_(std::make_shared<Names>()) {}

void HeavyUsers::update(const std::vector<service::JobUsage>& jobs) {
  by_storage_.clear();
  for (const service::JobUsage& job : jobs) {
    for (const service::Rates& rates : job.rates) {
      Streams& sum = by_storage_[rates.storage][job.uid];
      sum.all += rates.streams;
      sum.metadata += rates.metadata_streams;
    }
  }
}

ByUser HeavyUsers::streams_on(const std::string& storage, Work work) const {
  const auto found = by_storage_.find(storage);
  if (found == by_storage_.end()) return {};
  ByUser users;
  for (const auto& [uid, streams] : found->second)
    users[uid] = part_for(work, streams.all, streams.metadata);
  return users;
}

void HeavyUsers::add_to(JobMetrics& metrics) {
  const std::scoped_lock lock(names_->mutex);
  std::vector<std::uint32_t> unknown;
  for (auto& [storage, sum] : metrics.storage) {
    for (const auto& [uid, streams] : heaviest_of(streams_on(storage, Work::kAny))) {
      const auto name = names_->known.find(uid);
      if (name == names_->known.end()) {
        unknown.push_back(uid);
      } else {
        // Two uids may share a name, and a page must not have a series twice.
        sum.heavy_users[name->second] += streams;
      }
    }
  }
  // A user who comes back is looked up anew, which also mends a look-up that failed.
  std::erase_if(names_->known, [this](const auto& user) {
    return std::ranges::none_of(
        by_storage_, [&](const auto& storage) { return storage.second.contains(user.first); });
  });
  if (unknown.empty() || names_->is_looking) return;
  look_up(std::move(unknown));
  names_->is_looking = true;
}

void HeavyUsers::look_up(std::vector<std::uint32_t> uids) const {
  threads_.start([names = names_, uids = std::move(uids)] {
    UserNames service;
    for (const std::uint32_t uid : uids) {
      const std::string& name = service.of(uid);
      const std::scoped_lock lock(names->mutex);
      names->known[uid] = name;
    }
    const std::scoped_lock lock(names->mutex);
    names->is_looking = false;
  });
}

}  // namespace iogate

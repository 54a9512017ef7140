#include "monitor/steer/transfer_groups.hpp"

namespace iogate::service {

void TransferGroups::change(const Key& key, ClientId id, std::optional<State> before,
                            std::optional<State> after, Time now) {
  Group& group = groups_[key];
  const bool was_running = group.running.erase(id) > 0;
  group.waiting.erase(id);
  if (after) (after == State::kWaiting ? group.waiting : group.running).insert(id);
  group.busy += (after == State::kBusy ? 1 : 0) - (before == State::kBusy ? 1 : 0);
  if (was_running != group.running.contains(id) || (!before && group.waiting.size() == 1))
    group.changed_at = now;
  stuck_.erase(key);
  if (!group.waiting.empty() && !group.running.empty() && group.busy == 0) stuck_.insert(key);
  if (group.waiting.empty() && group.running.empty()) groups_.erase(key);
}

void TransferGroups::lose_patience(Time now, Seconds patience) {
  for (const auto& [key, group] : groups_) {
    if (!group.waiting.empty() && !group.running.empty() && now - group.changed_at >= patience)
      stuck_.insert(key);
  }
}

const TransferGroups::Group* TransferGroups::find(const Key& key) const {
  const auto found = groups_.find(key);
  return found != groups_.end() ? &found->second : nullptr;
}

}  // namespace iogate::service

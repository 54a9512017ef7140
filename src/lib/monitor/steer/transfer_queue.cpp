#include "monitor/steer/transfer_queue.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

namespace iogate::service {
namespace {

/// Nothing says how long a transfer will take, but one that has run longer than this is unlikely to
/// end in a moment.
constexpr Seconds kShortTransfer{5};

bool fits(int used, int streams, int limit) {
  return limit > 0 && (used == 0 || used + streams <= limit);
}

}  // namespace

void TransferQueue::add(ClientId id, const Request& request, Time now) {
  transfers_[id] = {request, ++last_order_, Stage::kWaiting, now};
  ++users_[request.party].transfers;
  count(id, 1);
}

void TransferQueue::count(ClientId id, int sign) {
  const Transfer& transfer = transfers_.at(id);
  const Request& request = transfer.request;
  User& user = users_.at(request.party);
  Vo& vo = vos_[request.party.vo];
  const int slots = sign * request.streams;
  if (transfer.stage == Stage::kIdle) user.idle += slots;
  if (transfer.stage == Stage::kIdle || transfer.stage == Stage::kStuck) return;
  Want& want = wants_[request.party];
  want = {want.streams + slots, request.share};
  if (want.streams == 0) wants_.erase(request.party);
  if (transfer.stage == Stage::kMoving) {
    for (int* sum : {&held_, &user.held, &vo.held}) *sum += slots;
    if ((held_by_user_[request.party.uid] += slots) == 0) held_by_user_.erase(request.party.uid);
    if ((held_by_account_[request.account] += slots) == 0) held_by_account_.erase(request.account);
    if (sign > 0) moving_.emplace(transfer.since, id);
    if (sign < 0) moving_.erase({transfer.since, id});
    return;
  }
  awaited_ += slots;
  const std::pair kind(request.file, request.streams);
  std::map<Order, ClientId>& line = user.by_kind[kind];
  if (!line.empty()) user.firsts.erase(line.begin()->first);
  if (sign > 0) line.emplace(transfer.order, id);
  if (sign < 0) line.erase(transfer.order);
  if (line.empty()) {
    user.by_kind.erase(kind);
  } else {
    user.firsts.insert(*line.begin());
  }
  if (user.firsts.empty()) {
    waiting_users_.erase(request.party);
  } else {
    waiting_users_.insert(request.party);
  }
  if (first_ == id) first_.reset();
}

void TransferQueue::set_stage(ClientId id, Stage stage, Time now) {
  count(id, -1);
  Transfer& transfer = transfers_.at(id);
  transfer.stage = stage;
  transfer.since = now;
  count(id, 1);
}

const PartyLimit* TransferQueue::limit_against(ClientId id) const {
  const Request& wanted = request(id);
  for (const PartyLimit& limit : party_limits_) {
    if (!limit.covers(wanted.party.uid, wanted.account)) continue;
    const auto& held = limit.uid ? held_by_user_ : held_by_account_;
    const auto found = held.find(limit.uid.value_or(limit.account));
    if (!limit.allows(found != held.end() ? found->second : 0, wanted.streams)) return &limit;
  }
  return nullptr;
}

bool TransferQueue::is_ready(ClientId id, int limit, const FileCheck& may_read) const {
  const Request& wanted = request(id);
  const int idle = users_.at(wanted.party).idle;
  // A user whose own idle slots are in the way must not keep the borrowers waiting.
  if (idle > 0 && !fits(held_ + idle, wanted.streams, limit)) return false;
  return limit_against(id) == nullptr && (!wanted.file || may_read(*wanted.file));
}

std::optional<ClientId> TransferQueue::choose(int limit, int widest,
                                              const FileCheck& may_read) const {
  std::optional<std::pair<std::tuple<double, Order, int, Order, Order>, ClientId>> best;
  for (const Party& party : waiting_users_) {
    const User& user = users_.at(party);
    const Vo& vo = vos_.at(party.vo);
    if (user.idle > 0 && !fits(held_ + user.idle, 1, limit)) continue;
    for (const auto& [order, id] : user.firsts) {
      if (request(id).streams > widest || !is_ready(id, limit, may_read)) continue;
      const std::tuple rank(vo.held / request(id).share, vo.served, user.held, user.served, order);
      if (!best || rank < best->first) best.emplace(rank, id);
      break;
    }
  }
  return best ? std::optional(best->second) : std::nullopt;
}

// The longer a request has been first, the longer the transfers that it is worth waiting for. So
// those that pass it can put off its start only for about twice their own length.
bool TransferQueue::is_within_reach(ClientId id, int limit, Time now) const {
  const Seconds short_time = std::max(kShortTransfer, (now - first_since_) / 2);
  int lasting = 0;
  for (const auto& [since, holder] : moving_) {
    if (now - since <= short_time) break;
    lasting += request(holder).streams;
  }
  return fits(lasting, request(id).streams, limit);
}

std::optional<ClientId> TransferQueue::next(int limit, const FileCheck& may_read, Time now) {
  if (!fits(held_, 1, limit)) return std::nullopt;
  if (!first_ || !is_ready(*first_, limit, may_read)) {
    first_ = choose(limit, std::numeric_limits<int>::max(), may_read);
    first_since_ = now;
  }
  if (!first_ || fits(held_, request(*first_).streams, limit)) return first_;
  if (is_within_reach(*first_, limit, now)) return std::nullopt;
  return choose(limit, limit - held_, may_read);
}

std::vector<ClientId> TransferQueue::light_waiters(int limit, const FileCheck& may_read,
                                                   Time waited_from) const {
  if (wants_.size() < 2) return {};
  Division division;
  for (const auto& [party, want] : wants_) division.add(party.vo, want);
  const std::vector<double> levels = division.levels(limit);
  const auto level_of = [&](const Party& party) { return std::max(levels[party.vo], 1.0); };
  double used = 0;
  for (const auto& [party, want] : wants_)
    used += std::min<double>(users_.at(party).held, level_of(party));
  std::vector<ClientId> light;
  for (const Party& party : waiting_users_) {
    const User& user = users_.at(party);
    const ClientId id = user.firsts.begin()->second;
    const int streams = request(id).streams;
    // Slots that are free but kept for a wide request are nobody's excess.
    if (held() + streams <= limit ||
        !iogate::fits(wants_.at(party).streams + user.idle, level_of(party)) ||
        !iogate::fits(used + streams, limit) || transfers_.at(id).since > waited_from ||
        !is_ready(id, limit, may_read)) {
      continue;
    }
    used += streams;
    light.push_back(id);
  }
  return light;
}

void TransferQueue::start(ClientId id, Time now) {
  const Party& party = request(id).party;
  vos_.at(party.vo).served = users_.at(party).served = ++last_order_;
  set_stage(id, Stage::kMoving, now);
}

void TransferQueue::set_idle(ClientId id, bool is_idle, Time now) {
  if (is_idle == (transfers_.at(id).stage == Stage::kMoving))
    set_stage(id, is_idle ? Stage::kIdle : Stage::kMoving, now);
}

void TransferQueue::remove(ClientId id) {
  const Party party = request(id).party;
  count(id, -1);
  transfers_.erase(id);
  if (--users_.at(party).transfers == 0) users_.erase(party);
}

void TransferQueue::lose_patience(Time now, Seconds patience) {
  for (const auto& [id, transfer] : transfers_) {
    if (transfer.stage == Stage::kIdle && now - transfer.since >= patience)
      set_stage(id, Stage::kStuck, now);
  }
}

}  // namespace iogate::service

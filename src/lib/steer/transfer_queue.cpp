#include "steer/transfer_queue.hpp"

#include <algorithm>
#include <tuple>

namespace iogate::service {
namespace {

bool fits(int used, int streams, int limit) {
  return limit > 0 && (used == 0 || used + streams <= limit);
}

}  // namespace

void TransferQueue::add(ClientId id, const Request& request, Time now) {
  transfers_[id] = {request, ++last_order_, Stage::kWaiting, now};
  ++users_[key_of(request)].transfers;
  count(id, 1);
}

void TransferQueue::count(ClientId id, int sign) {
  const Transfer& transfer = transfers_.at(id);
  const Request& request = transfer.request;
  User& user = users_.at(key_of(request));
  Vo& vo = vos_[request.vo];
  const int slots = sign * request.streams;
  if (transfer.stage == Stage::kIdle) user.idle += slots;
  if (transfer.stage == Stage::kMoving) {
    for (int* sum : {&held_, &user.held, &vo.held}) *sum += slots;
  }
  if (transfer.stage != Stage::kWaiting) return;
  awaited_ += slots;
  std::map<Order, ClientId>& line = user.by_file[request.file];
  if (!line.empty()) user.firsts.erase(line.begin()->first);
  if (sign > 0) line.emplace(transfer.order, id);
  if (sign < 0) line.erase(transfer.order);
  if (line.empty()) {
    user.by_file.erase(request.file);
  } else {
    user.firsts.insert(*line.begin());
  }
  if (user.firsts.empty()) {
    waiting_users_.erase(key_of(request));
  } else {
    waiting_users_.insert(key_of(request));
  }
  if (first_ == id) first_.reset();
}

void TransferQueue::set_stage(ClientId id, Stage stage) {
  count(id, -1);
  transfers_.at(id).stage = stage;
  count(id, 1);
}

bool TransferQueue::is_ready(ClientId id, int limit, const FileCheck& may_read) const {
  const Request& wanted = request(id);
  const int idle = users_.at(key_of(wanted)).idle;
  // A user whose own idle slots are in the way must not keep the borrowers waiting.
  if (idle > 0 && !fits(held_ + idle, wanted.streams, limit)) return false;
  return !wanted.file || may_read(*wanted.file);
}

std::optional<ClientId> TransferQueue::choose(int limit, const FileCheck& may_read) const {
  std::optional<std::pair<std::tuple<double, Order, int, Order, Order>, ClientId>> best;
  for (const UserKey& key : waiting_users_) {
    const User& user = users_.at(key);
    const Vo& vo = vos_.at(key.first);
    for (const auto& [order, id] : user.firsts) {
      if (!is_ready(id, limit, may_read)) {
        if (user.idle > 0 && !fits(held_ + user.idle, 1, limit)) break;
        continue;
      }
      const std::tuple rank(vo.held / request(id).share, vo.served, user.held, user.served, order);
      if (!best || rank < best->first) best.emplace(rank, id);
      break;
    }
  }
  return best ? std::optional(best->second) : std::nullopt;
}

std::optional<ClientId> TransferQueue::next(int limit, const FileCheck& may_read) {
  if (!fits(held_, 1, limit)) return std::nullopt;
  if (!first_ || !is_ready(*first_, limit, may_read)) first_ = choose(limit, may_read);
  return first_ && fits(held_, request(*first_).streams, limit) ? first_ : std::nullopt;
}

void TransferQueue::start(ClientId id, Time now) {
  const Request& started = request(id);
  vos_.at(started.vo).served = users_.at(key_of(started)).served = ++last_order_;
  note_movement(id, now);
}

void TransferQueue::note_movement(ClientId id, Time now) {
  transfers_.at(id).moved_at = now;
  set_stage(id, Stage::kMoving);
}

void TransferQueue::remove(ClientId id) {
  const UserKey key = key_of(request(id));
  count(id, -1);
  transfers_.erase(id);
  if (--users_.at(key).transfers == 0) users_.erase(key);
}

void TransferQueue::find_idle(Time now, Seconds patience) {
  for (const auto& [id, transfer] : transfers_) {
    const Seconds still = now - transfer.moved_at;
    if (transfer.stage == Stage::kWaiting || still < kIdleTime) continue;
    set_stage(id, still < patience ? Stage::kIdle : Stage::kStuck);
  }
}

}  // namespace iogate::service

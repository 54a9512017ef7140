#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "common/state/fair_shares.hpp"
#include "common/util/time.hpp"
#include "gate/policy/demand.hpp"

namespace iogate::service {

/// One connection to the job service.
using ClientId = std::uint32_t;

/// The transfers that hold or want one SE's slots, and who is next.
///
/// That is the VO with the least of its share, in it the user with the fewest slots, and then that
/// user's oldest request. Whoever is next keeps the turn until there is room. Meanwhile others may
/// use the free slots only if leaving them idle would not bring that start nearer.
class TransferQueue {
 public:
  struct Request {
    Party party{};
    /// That of its VO.
    double share = 1;
    int streams = 1;
    std::optional<FileKey> file{};
    AccountKey account = 0;
  };
  /// Whether the same-file rules let one more transfer of that file begin.
  using FileCheck = std::function<bool(FileKey)>;

  void add(ClientId id, const Request& request, Time now);
  /// The next transfer, if it fits `limit`. One that is wider than the limit fits when it is alone.
  std::optional<ClientId> next(int limit, const FileCheck& may_read, Time now);
  /// Transfers that have waited since `waited_from`, of users who want no more than an equal
  /// share. Together they pass `limit` by no more than the others are over their shares.
  std::vector<ClientId> light_waiters(int limit, const FileCheck& may_read, Time waited_from) const;
  void set_party_limits(std::vector<PartyLimit> limits) { party_limits_ = std::move(limits); }
  /// Null unless an admin's limit keeps the transfer waiting.
  const PartyLimit* limit_against(ClientId id) const;
  /// For a transfer that waits, whether it is next or not.
  void start(ClientId id, Time now);
  /// An idle holder lends its slots to other users.
  void set_idle(ClientId id, bool is_idle, Time now);
  void remove(ClientId id);
  /// Holders that have been idle for `patience` lend to their own user too, whose other jobs may be
  /// what they are waiting for.
  void lose_patience(Time now, Seconds patience);

  const Request& request(ClientId id) const { return transfers_.at(id).request; }
  bool holds(ClientId id) const { return transfers_.at(id).stage != Stage::kWaiting; }
  /// In slots. Those that are lent are not held.
  int held() const { return held_; }
  int awaited() const { return awaited_; }
  /// The slots that each user holds or waits for.
  const std::map<Party, Want>& wants() const { return wants_; }

 private:
  enum class Stage { kWaiting, kMoving, kIdle, kStuck };
  using Order = std::uint64_t;

  struct Transfer {
    Request request;
    Order order = 0;
    Stage stage = Stage::kWaiting;
    /// When it entered that stage.
    Time since{};
  };
  struct User {
    int transfers = 0;
    int held = 0;
    int idle = 0;
    Order served = 0;
    /// The waiting requests by file and width, and the first of each kind. A kind that must wait
    /// then costs one check, however many there are of it.
    std::map<std::pair<std::optional<FileKey>, int>, std::map<Order, ClientId>> by_kind;
    std::map<Order, ClientId> firsts;
  };
  struct Vo {
    int held = 0;
    Order served = 0;
  };

  /// Adds the transfer to the sums and lists of its stage, or with a `sign` of -1 takes it out.
  void count(ClientId id, int sign);
  void set_stage(ClientId id, Stage stage, Time now);
  bool is_ready(ClientId id, int limit, const FileCheck& may_read) const;
  /// Among the requests of up to `widest` slots.
  std::optional<ClientId> choose(int limit, int widest, const FileCheck& may_read) const;
  /// Whether the holders that are likely to end soon free enough slots for that request.
  bool is_within_reach(ClientId id, int limit, Time now) const;

  std::unordered_map<ClientId, Transfer> transfers_;
  std::map<Party, User> users_;
  std::map<Party, Want> wants_;
  std::set<Party> waiting_users_;
  std::map<VoId, Vo> vos_;
  std::vector<PartyLimit> party_limits_;
  std::unordered_map<uid_t, int> held_by_user_;
  std::unordered_map<AccountKey, int> held_by_account_;
  /// The holders that move, the oldest first.
  std::set<std::pair<Time, ClientId>> moving_;
  std::optional<ClientId> first_;
  Time first_since_{};
  Order last_order_ = 0;
  int held_ = 0;
  int awaited_ = 0;
};

}  // namespace iogate::service

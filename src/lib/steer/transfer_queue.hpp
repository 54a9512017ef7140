#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "policy/demand.hpp"
#include "util/time.hpp"

namespace iogate::service {

/// One connection to the job service.
using ClientId = std::uint32_t;

/// The transfers that hold or want one SE's slots, and who is next.
///
/// That is the VO with the least of its share, in it the user with the fewest slots, and then that
/// user's oldest request. Whoever is next keeps the turn until there is room.
class TransferQueue {
 public:
  struct Request {
    uid_t uid = 0;
    /// VOs that divide one share have the same id.
    VoId vo = 0;
    double share = 1;
    int streams = 1;
    std::optional<FileKey> file{};
  };
  /// Whether the same-file rules let one more transfer of that file begin.
  using FileCheck = std::function<bool(FileKey)>;

  /// A holder that has moved nothing for this long lends its slots to other users.
  static constexpr Seconds kIdleTime{60};

  void add(ClientId id, const Request& request, Time now);
  /// The next transfer, if it fits `limit`. One that is wider than the limit fits when it is alone.
  std::optional<ClientId> next(int limit, const FileCheck& may_read);
  /// For a transfer that waits, whether it is next or not.
  void start(ClientId id, Time now);
  void note_movement(ClientId id, Time now);
  void remove(ClientId id);
  /// Finds the idle holders. After `patience` they lend to their own user too, who may be what they
  /// are waiting for.
  void find_idle(Time now, Seconds patience);

  const Request& request(ClientId id) const { return transfers_.at(id).request; }
  bool holds(ClientId id) const { return transfers_.at(id).stage != Stage::kWaiting; }
  /// In slots. Those that are lent are not held.
  int held() const { return held_; }
  int awaited() const { return awaited_; }

 private:
  enum class Stage { kWaiting, kMoving, kIdle, kStuck };
  using Order = std::uint64_t;
  using UserKey = std::pair<VoId, uid_t>;

  struct Transfer {
    Request request;
    Order order = 0;
    Stage stage = Stage::kWaiting;
    Time moved_at{};
  };
  struct User {
    int transfers = 0;
    int held = 0;
    int idle = 0;
    Order served = 0;
    /// The waiting requests by file, and the first of each file. A file that must wait then costs
    /// one check, however many want it.
    std::map<std::optional<FileKey>, std::map<Order, ClientId>> by_file;
    std::map<Order, ClientId> firsts;
  };
  struct Vo {
    int held = 0;
    Order served = 0;
  };

  static UserKey key_of(const Request& request) { return {request.vo, request.uid}; }
  /// Adds the transfer to the sums and lists of its stage, or with a `sign` of -1 takes it out.
  void count(ClientId id, int sign);
  void set_stage(ClientId id, Stage stage);
  bool is_ready(ClientId id, int limit, const FileCheck& may_read) const;
  std::optional<ClientId> choose(int limit, const FileCheck& may_read) const;

  std::unordered_map<ClientId, Transfer> transfers_;
  std::map<UserKey, User> users_;
  std::set<UserKey> waiting_users_;
  std::map<VoId, Vo> vos_;
  std::optional<ClientId> first_;
  Order last_order_ = 0;
  int held_ = 0;
  int awaited_ = 0;
};

}  // namespace iogate::service

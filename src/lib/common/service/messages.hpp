#pragma once

// What the job service and its clients say to each other over TCP. A frame is a length in four
// bytes, most significant first, and then a JSON object with "version" and "type".
//
// Every connection opens with Challenge, Hello and Welcome, and then stays open for one purpose.
// Either end may send at any time, and a client ignores types and members that it does not know.
// So new purposes, requests and orders need no new version.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/config/job_service_config.hpp"
#include "common/util/json.hpp"
#include "common/util/time.hpp"

namespace iogate::service {

inline constexpr int kProtocolVersion = 1;

/// Size limits: for the handshake and for a question,
inline constexpr std::size_t kMaxRequestBytes = 4096;
/// for a report, which may name all of 1,000 SEs,
inline constexpr std::size_t kMaxReportBytes = std::size_t{256} << 10;
/// for a transfer, which may name long paths,
inline constexpr std::size_t kMaxTransferBytes = std::size_t{256} << 10;
/// and for what a genuine service sends, which may be most of the longest iogate.conf.
inline constexpr std::size_t kMaxAnswerBytes = std::size_t{4} << 20;

/// The purposes of a connection. Only root and SlurmUser may report.
inline constexpr std::string_view kPurposeReport = "report";
inline constexpr std::string_view kPurposeList = "list";
inline constexpr std::string_view kPurposeTransfer = "transfer";

/// For paths, comments and the like.
inline constexpr std::size_t kMaxText = 4096;
inline constexpr int kMaxTransferStreams = 1000;
inline constexpr std::size_t kMaxLocations = 16;
inline constexpr std::size_t kMaxUnnamedMounts = 8;

/// Slurm's number for the step that runs the batch script. Its end is the job's.
inline constexpr std::uint32_t kBatchStep = 0xfffffffb;

/// The service speaks first.
struct Challenge {
  std::string nonce;
  /// Whom the service says it runs as. Only that user can decode the client's credential.
  uid_t uid = 0;
};

struct Hello {
  std::string purpose;
  /// The numeric address and port that the client has connected to.
  std::string receiver;
  std::string nonce;
  std::string credential;
};

struct Welcome {
  std::string credential;
};

/// The last word on a connection. A client says it only to a service that it does not trust.
struct Refusal {
  std::string reason;
};

/// Sent to a reporter after Welcome, and again when the configuration changes.
struct NodeSettings {
  struct Storage {
    std::string name;
    TrafficConfig traffic;
    bool is_default = false;

    bool operator==(const Storage&) const = default;
  };

  /// How often to report.
  Seconds interval{5};
  /// Every SE, in the order of iogate.conf.
  std::vector<Storage> storage;
  /// See ReportPace.
  Seconds shortest_gap = interval;

  bool operator==(const NodeSettings&) const = default;
};

/// A step's traffic with one SE, in totals since the step began.
struct Traffic {
  /// Empty for traffic that is no SE's.
  std::string storage;
  double read_bytes = 0;
  double written_bytes = 0;
  /// The streams kept busy or waiting, integrated over time.
  double stream_seconds = 0;
  /// The part of the step's wall time in which it waited for this storage.
  double wait_seconds = 0;
  /// No total: the streams at the latest sample, or at the last one before a pause.
  double streams_now = 0;
  /// What the step has asked of the storage, and waited for.
  double requests = 0;
  /// The parts of `requests` and `stream_seconds` that moved no file's data, such as look-ups.
  double metadata_requests = 0;
  double metadata_seconds = 0;

  bool operator==(const Traffic&) const = default;
};

/// One step on one node. The figures are totals, so a report that is lost loses nothing.
struct StepUsage {
  std::uint32_t job = 0;
  std::uint32_t step = 0;
  /// The job's owner.
  uid_t uid = 0;
  std::string node;
  /// The step has ended on this node. The service answers with Received.
  bool last = false;
  /// The step's age when the figures were taken. Rates are worked out from it.
  Seconds wall{0};
  /// At most one entry for each SE. One that the step never used may be left out.
  std::vector<Traffic> traffic;
  /// The node has the means, and the step has no terminal.
  bool can_be_paused = false;
  /// By the node's clock, in whole seconds. It tells apart the runs of a requeued job.
  WallTime began{};
  double cpu_seconds = 0;
  /// The network mounts that it has used, and that are no SE's.
  std::vector<std::string> unnamed_mounts{};

  bool operator==(const StepUsage&) const = default;
};

struct Received {};

/// Sent to every reporter when it changes. While it names an SE, steps are sampled more often, and
/// report at once when they begin or cease to use that SE.
struct Braking {
  std::vector<std::string> storage;
};

/// An order to a step. A length of 0 ends a pause.
struct Pause {
  Seconds length{0};
};

/// A line for the job's error output. It is sent to one of the job's steps or transfers.
struct Notice {
  std::string text;
};

/// A URL or a path that a transfer's command names.
struct Location {
  /// FileName::host, and its two parts. They are empty and 0 for a path.
  std::string authority{};
  std::string host{};
  int port = 0;
  /// The host's, in numeric form.
  std::vector<std::string> addresses{};
  std::string path{};
};

/// What the command of a transfer is doing.
enum class Progress {
  kNotBegun,
  kBusy,
  /// It waits for something other than the storage, perhaps another transfer.
  kBlocked,
  /// It has moved next to nothing for a long time.
  kIdle,
};

/// Asks for slots, which are held until the connection closes. The client repeats it to show that
/// it is alive, and each is answered with a Turn. Only `progress` may change.
struct Transfer {
  /// The SE that the user has named, and else the one that the job was started on.
  std::string storage{};
  std::string job_storage{};
  /// Of a FileName. The path is empty if there is none.
  std::string file_host{};
  std::string file_path{};
  int streams = 1;
  std::optional<std::uint32_t> job{};
  std::string account{};
  /// Outside any job, this is the same for the commands of one pipeline.
  std::string group{};
  /// The likeliest to be on its SE first.
  std::vector<Location> locations{};
  /// For how long it has waited while the service was away, as far as the gate has not been told.
  /// Empty if the service was never away.
  std::optional<Seconds> unseen_wait{};
  /// The command may have begun with its turn or without.
  Progress progress = Progress::kNotBegun;
};

/// Also sent unasked, when the turn comes.
struct Turn {
  bool granted = false;
  /// Why the transfer waits or, if it is granted, why it begins without its turn.
  std::string reason{};
};

/// Asks for a StreamRoom.
struct AskRoom {};

struct StreamRoom {
  struct Storage {
    std::string name;
    /// Why a further stream would have to wait. Empty if it would not.
    std::string obstacle;
  };

  std::vector<Storage> storage;
};

/// Asks for a JobUsage for each job that the client may see, and then EndOfList.
struct ListJobs {};

/// A job's traffic with one SE over about the last interval, summed over steps and nodes.
struct Rates {
  /// Empty for traffic that is no SE's.
  std::string storage;
  double read_bytes_per_second = 0;
  double write_bytes_per_second = 0;
  double streams = 0;
  /// From 0 to 1: the share of time spent waiting, averaged over the steps that use the SE.
  double waiting = 0;
  /// Its transfer slots now.
  int slots_held = 0;
  int slots_awaited = 0;
  double requests_per_second = 0;
  /// The part of `streams` that moves no file's data.
  double metadata_streams = 0;
};

/// What the brake does to a job or, in observe mode, would do.
struct Pauses {
  /// The job runs in turns.
  bool now = false;
  /// Wall time, however many steps it has.
  Seconds total{0};
};

struct JobUsage {
  std::uint32_t job = 0;
  uid_t uid = 0;
  /// For how long the job has been measured. Empty if it is known only from its transfers.
  std::optional<Seconds> measured;
  std::vector<Rates> rates;
  Pauses paused{};
  Pauses would_pause{};
  /// It has ended within the last interval, and its rates are its part of that.
  bool has_ended = false;
};

struct EndOfList {
  /// How often the figures change.
  Seconds interval{5};
  /// PrivateData has kept the list to the client's own jobs.
  bool only_own = false;
};

/// monitor/record/questions.hpp describes both.
struct AskRecord {
  Json question;
};

struct RecordAnswer {
  Json answer;
};

/// A message of a later release.
struct Unknown {
  std::string type;
};

using Message = std::variant<Challenge, Hello, Welcome, Refusal, NodeSettings, StepUsage, Received,
                             Braking, Pause, Notice, Transfer, Turn, AskRoom, StreamRoom, ListJobs,
                             JobUsage, EndOfList, AskRecord, RecordAnswer, Unknown>;

/// The whole frame, with its length.
std::string encode_frame(const Message& message);

/// Cuts a stream of bytes into messages.
class FrameReader {
 public:
  void append(std::string_view bytes);
  /// Empty until a whole frame has arrived. Throws Error for a damaged message, a newer version, or
  /// a length over `limit`, which is refused before its bytes arrive.
  std::optional<Message> next(std::size_t limit);

 private:
  std::string buffer_;
  /// The bytes at the front of `buffer_` that have been given out.
  std::size_t taken_ = 0;
};

}  // namespace iogate::service

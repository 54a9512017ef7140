#include "tools/transfer/outage.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/json.hpp"

namespace iogate::transfer {
namespace {

constexpr int kVersion = 1;
/// A monitor may take half a minute to restart, and its clients a moment to find it.
constexpr Seconds kRestartTime{35};
/// Each node's first transfer begins at a random moment within this time after that.
constexpr Seconds kSpreadOfNodes{15};
constexpr Seconds kSpacing{1};
/// Transfers that would have to queue for longer than this take a random moment within it.
constexpr Seconds kSpreadOnNode = kLongestOutageWait - kRestartTime - kSpreadOfNodes;
/// An outage that nobody has met for this long may be over, and another have begun.
constexpr Seconds kMemory{300};

std::string outage_path() {
  std::error_code ignored;
  return std::filesystem::temp_directory_path(ignored) / fmt::format("iogate-outage-{}", geteuid());
}

std::optional<Outage> read_outage(int fd) {
  std::array<char, 256> text{};
  const ssize_t size = std::max<ssize_t>(pread(fd, text.data(), text.size(), 0), 0);
  std::optional<Outage> outage;
  failure_of([&] {
    const Json json = parse_versioned({text.data(), static_cast<std::size_t>(size)}, kVersion);
    const auto time = [&](std::string_view key) {
      return from_unix(json[key].number().value_or(0));
    };
    outage = {time("next_start"), time("first_start"), time("updated"),
              json["latest"].count<pid_t>()};
  });
  return outage;
}

std::string text_of(const Outage& outage) {
  return Json::object({{"version", kVersion},
                       {"next_start", unix_seconds(outage.next_start)},
                       {"first_start", unix_seconds(outage.first_start)},
                       {"updated", unix_seconds(outage.updated)},
                       {"latest", outage.latest}})
      .dump();
}

}  // namespace

WallTime plan_start(std::optional<Outage>& outage, const OutageCall& call, WallTime now,
                    std::minstd_rand& random) {
  const auto part_of = [&](Seconds span) {
    return span * std::uniform_real_distribution()(random);
  };
  const bool is_known = outage && std::chrono::abs(now - outage->updated) < kMemory &&
                        (!call.has_been_served || outage->first_start > now);
  if (!is_known) {
    const WallTime first = now + kRestartTime + part_of(kSpreadOfNodes);
    outage = {.next_start = first, .first_start = first, .updated = now};
  }
  WallTime earliest = std::clamp(outage->first_start, now, now + kRestartTime + kSpreadOfNodes);
  if (call.has_been_served) earliest = std::max(earliest, now + kRestartTime);
  // A job that makes one transfer after another does not crowd the storage.
  const bool is_alone = !call.is_latest_alive && outage->next_start <= now + kSpacing;
  WallTime start = is_alone ? earliest : std::max(earliest, outage->next_start);
  if (start > earliest + kSpreadOnNode) {
    start = earliest + part_of(kSpreadOnNode);
  } else {
    outage->next_start = start + kSpacing;
  }
  outage->updated = now;
  outage->latest = call.pid;
  return start;
}

WallTime book_start(pid_t pid, bool has_been_served, std::minstd_rand& random) {
  const Descriptor file(
      open(outage_path().c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
  struct stat facts {};
  // Anyone can put a file of that name there.
  const bool is_own = fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) &&
                      facts.st_uid == geteuid() && facts.st_nlink == 1 &&
                      flock(file.get(), LOCK_EX) == 0;
  std::optional<Outage> outage = is_own ? read_outage(file.get()) : std::nullopt;
  const bool is_alive = outage && outage->latest > 0 && kill(outage->latest, 0) == 0;
  const WallTime start = plan_start(outage, {pid, has_been_served, is_alive}, wall_now(), random);
  if (is_own && ftruncate(file.get(), 0) == 0) write_all(file.get(), text_of(outage.value()));
  return start;
}

void forget_outage() { unlink(outage_path().c_str()); }

}  // namespace iogate::transfer

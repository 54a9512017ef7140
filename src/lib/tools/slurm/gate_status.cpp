#include "tools/slurm/gate_status.hpp"

#include <unistd.h>

#include "common/config/locate.hpp"
#include "common/config/slurm_conf.hpp"
#include "common/service/slurm_access.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/text.hpp"
#include "monitor/sources/fetch.hpp"
#include "tools/slurm/client.hpp"
#include "tools/slurm/state_access.hpp"

namespace iogate {
namespace {

constexpr std::size_t kMaxStatusBytes = std::size_t{16} << 20;

Status from_controller() {
  // Asking would run the status script of another burst-buffer plugin.
  if (access(slurm_conf_path().c_str(), R_OK) == 0 &&
      !SlurmConf(slurm_conf_path()).get("BurstBufferType").text.ends_with("iogate")) {
    throw Error("slurm.conf does not load burst_buffer/iogate");
  }
  const std::string reply = run_slurm({"scontrol", "show", "bbstat"});
  if (trim(reply).empty()) throw Error("slurmctld has not loaded the gate and may need a restart");
  if (!reply.starts_with('{')) throw Error("slurmctld gave no status: {}", printable(trim(reply)));
  return decode_status(reply);
}

Status if_current(const Status& status, const Config& config) {
  const Seconds age = wall_now() - status.time;
  if (age > std::max(config.stale_after, Seconds(15))) {
    throw Error("the gate last reported {:.0f} s ago", age.count());
  }
  return status;
}

Status from_file() { return read_status(load_config(iogate_conf_path(), {})); }

Status from_monitor() {
  const Config config = load_config(iogate_conf_path(), {});
  if (!config.service.listen) throw Error("the monitor has no Listen address");
  std::string host = config.service.listen->host;
  if (host == "0.0.0.0" || host == "::") {
    host = service::slurm_access().controller;
  }
  if (host.find(':') != std::string::npos) host = '[' + host + ']';
  const std::string url = fmt::format("http://{}:{}/status", host, config.service.listen->port);
  const std::atomic<bool> cancelled = false;
  const HttpReply reply =
      HttpClient({}).get(url, {steady_now() + Seconds(5), config.stale_after, cancelled});
  if (reply.status != 200) throw Error("the monitor answered HTTP {}", reply.status);
  return if_current(decode_status(reply.body), config);
}

}  // namespace

Status read_status(const Config& config) {
  const std::string path = status_path(config.state_dir);
  const std::string text =
      access_state(config, path, [&] { return read_file(path, kMaxStatusBytes); });
  return if_current(decode_status(text), config);
}

Status fetch_status() {
  std::vector<std::string> failures;
  bool hangs = false;
  for (const auto source : {from_controller, from_file, from_monitor}) {
    try {
      return source();
    } catch (const StateDirHangs& hang) {
      hangs = true;
      failures.emplace_back(hang.what());
    } catch (const Error& error) {
      if (failures.empty() || failures.back() != error.what()) failures.emplace_back(error.what());
    }
  }
  const std::string message = "no status from the gate: " + join(failures, "; ");
  if (hangs) throw StateDirHangs("{}", message);
  throw Error("{}", message);
}

}  // namespace iogate

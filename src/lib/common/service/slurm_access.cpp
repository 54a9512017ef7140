#include "common/service/slurm_access.hpp"

#include <unistd.h>

#include "common/config/locate.hpp"
#include "common/service/credential.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::service {

SlurmAccess slurm_access(const SlurmConf& slurm) {
  const std::string user = slurm.get("SlurmUser").text;
  const std::vector<std::string> controllers = slurm.controllers();
  // Slurm looks for these words anywhere in the value.
  const std::string hidden = lower(slurm.get("PrivateData").text);
  const auto hides = [&hidden](const char* word) {
    return hidden.find(word) != hidden.npos || hidden.find("all") != hidden.npos;
  };
  const std::string auth = lower(slurm.get("AuthType").text);
  return {munge_socket_in(slurm.get("AuthInfo").text),
          user.empty() ? "root" : user,
          hides("job"),
          controllers.empty() ? "localhost" : controllers.front(),
          hides("usage"),
          auth.ends_with("munge") ? "" : auth};
}

SlurmAccess slurm_access() {
  const std::string path = slurm_conf_path();
  return access(path.c_str(), R_OK) == 0 ? slurm_access(SlurmConf(path)) : SlurmAccess{};
}

std::string munge_problem(const SlurmAccess& access) {
  if (access.other_auth.empty()) return "";
  const std::string failure = failure_of([&] { sign(access.munge_socket, "iogate", geteuid()); });
  if (failure.empty()) return "";
  return fmt::format(
      "JobService needs MUNGE, which AuthType={} does not bring. Run munged beside it, with one "
      "key on the controller, the nodes and the submit hosts ({})",
      printable(access.other_auth), failure);
}

Trust trust_in(const SlurmAccess& access, const Config& config) {
  return {access.munge_socket, {access.slurm_user, config.job_service.monitor_user}};
}

std::vector<Address> reachable_addresses(const SlurmAccess& access, const Config& config) {
  std::vector<Address> addresses = config.job_service.addresses;
  for (Address& address : addresses) {
    if (address.is_wildcard()) address.host = access.controller;
  }
  return addresses;
}

}  // namespace iogate::service

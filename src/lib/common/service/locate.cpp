#include "common/service/locate.hpp"

#include <unistd.h>

#include <cstdlib>

#include "common/config/locate.hpp"
#include "common/service/credential.hpp"
#include "common/service/slurm_access.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::service {
namespace {

/// Root trusts nothing that a job's environment says.
const char* job_variable(const char* name) {
  return geteuid() != 0 ? secure_getenv(name) : nullptr;
}

}  // namespace

Config config_if_any() {
  return access(iogate_conf_path().c_str(), R_OK) == 0 ? load_site_config() : Config();
}

ServiceLocation locate_service(const std::optional<std::string>& given, const Config& config) {
  SlurmAccess slurm = slurm_access();
  ServiceLocation service{reachable_addresses(slurm, config), trust_in(slurm, config)};
  if (given) {
    service.addresses = parse_addresses(*given);
  } else if (const char* named = job_variable("IOGATE_SERVICE");
             named && service.addresses.empty()) {
    service.addresses = parse_addresses(named);
  }
  if (service.addresses.empty()) {
    throw Error("no job service is known: set JobService in {}, or give --service HOST:PORT",
                iogate_conf_path());
  }
  if (const char* users = job_variable("IOGATE_SERVICE_USERS")) {
    for (const std::string_view user : split(users, ',')) service.trust.users.emplace_back(user);
  }
  const char* auth = job_variable("IOGATE_SERVICE_AUTH");
  if (auth != nullptr && service.trust.munge_socket.empty())
    service.trust.munge_socket = munge_socket_in(auth);
  slurm.munge_socket = service.trust.munge_socket;
  if (const std::string problem = munge_problem(slurm); !problem.empty())
    throw Error("{}", problem);
  return service;
}

}  // namespace iogate::service

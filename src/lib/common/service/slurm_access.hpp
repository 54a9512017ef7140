#pragma once

#include <string>

#include "common/config/config.hpp"
#include "common/config/slurm_conf.hpp"
#include "common/service/connection.hpp"

namespace iogate::service {

/// What slurm.conf says about who may do what. The defaults are for a host without that file.
struct SlurmAccess {
  std::string munge_socket;
  std::string slurm_user = "root";
  /// PrivateData hides jobs from other users.
  bool private_jobs = true;
  /// The first SlurmctldHost.
  std::string controller = "localhost";
  /// PrivateData hides what other users have used.
  bool private_usage = true;
  /// Slurm's AuthType, if that is not MUNGE.
  std::string other_auth{};
};

SlurmAccess slurm_access(const SlurmConf& slurm);
/// From the usual slurm.conf, if it exists.
SlurmAccess slurm_access();

/// Names the cause and the cure if Slurm runs without MUNGE, and this host has no munged beside it.
/// Otherwise it is empty.
std::string munge_problem(const SlurmAccess& access);

/// How a command on this site tells a genuine service.
Trust trust_in(const SlurmAccess& access, const Config& config);
/// JobService, with the controller in the place of an address that stands for every interface.
std::vector<Address> reachable_addresses(const SlurmAccess& access, const Config& config);

}  // namespace iogate::service

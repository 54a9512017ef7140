#pragma once

#include <string>

#include "common/service/messages.hpp"
#include "common/service/slurm_access.hpp"

namespace iogate::service {

/// A client that has proved who it is, and the service's own proof for it.
struct ProvenClient {
  uid_t uid = 0;
  gid_t gid = 0;
  /// Root or SlurmUser.
  bool is_admin = false;
  Welcome welcome;
};

/// Throws Error unless the hello is meant for `endpoint`, and has a purpose that is served.
void check_hello(const Hello& hello, const std::string& endpoint);

/// Checks the credential, and the signer's right to that purpose. It waits for munged and the name
/// service. Throws Error with the cause, which the client may be told.
ProvenClient prove_client(const SlurmAccess& access, const Challenge& challenge,
                          const Hello& hello);

}  // namespace iogate::service

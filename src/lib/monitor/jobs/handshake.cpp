#include "monitor/jobs/handshake.hpp"

#include "common/service/credential.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate::service {

void check_hello(const Hello& hello, const std::string& endpoint) {
  // Otherwise whoever holds a dead monitor's port could pass root's credential on to the backup's.
  if (hello.receiver != endpoint) {
    throw Error("the credential is for {}, and this is {}; nothing may forward the connection",
                printable(hello.receiver), endpoint);
  }
  if (hello.purpose != kPurposeReport && hello.purpose != kPurposeList &&
      hello.purpose != kPurposeTransfer) {
    throw Error("this release does not serve '{}'", printable(hello.purpose));
  }
}

ProvenClient prove_client(const SlurmAccess& access, const Challenge& challenge,
                          const Hello& hello) {
  const auto [uid, gid] =
      verify(access.munge_socket, hello.credential, statement(Signer::kClient, challenge, hello));
  ProvenClient client{uid, gid, false, {}};
  client.is_admin = client.uid == 0 || client.uid == find_uid(access.slurm_user);
  if (hello.purpose == kPurposeReport && !client.is_admin) {
    throw Error("user {} may not report; only root and SlurmUser may", client.uid);
  }
  client.welcome.credential =
      sign(access.munge_socket, statement(Signer::kService, challenge, hello), client.uid);
  return client;
}

}  // namespace iogate::service

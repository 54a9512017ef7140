#pragma once

// How the two ends of a connection prove themselves. The calls that ask munged block, for some
// seconds if it hangs, so they belong on a thread that nothing waits for.

#include <sys/socket.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/service/messages.hpp"
#include "common/util/users.hpp"

namespace iogate::service {

/// The socket that slurm.conf's AuthInfo names. Empty, for MUNGE's default, if it names none.
std::string munge_socket_in(std::string_view auth_info);

/// 128 random bits, as text.
std::string make_nonce();

/// HOST:PORT in numbers, spelt alike at both ends of a connection.
std::string endpoint_text(const sockaddr& address);

enum class Signer { kClient, kService };

/// What a credential vouches for: who signs, for what purpose, at which address, and on which
/// connection. It is worth nothing anywhere else, so it cannot be replayed or relayed.
std::string statement(Signer signer, const Challenge& challenge, const Hello& hello);

/// A credential that only the user `reader` can decode. Throws Error if munged fails.
std::string sign(const std::string& munge_socket, std::string_view text, uid_t reader);

struct Identity {
  uid_t uid = 0;
  gid_t gid = 0;
};

/// Who signed exactly `text`. Throws Error for any other credential, or if munged fails.
Identity verify(const std::string& munge_socket, const std::string& credential,
                std::string_view text);

}  // namespace iogate::service

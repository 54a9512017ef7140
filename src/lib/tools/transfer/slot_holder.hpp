#pragma once

#include <sys/types.h>

#include "common/service/locate.hpp"

namespace iogate::transfer {

/// The first byte of each packet from the holder to the command. The rest is text.
enum class News : char {
  /// The command may begin. Any text says why it does so without its turn.
  kGranted = 'G',
  /// It must wait, and the text says why. This is repeated every few seconds.
  kWaiting = 'W',
  /// A line for the job's owner.
  kNotice = 'N',
};

/// The command's process, before and after it becomes the command.
struct Client {
  pid_t pid = 0;
  /// Readable once it has ended.
  int ended = -1;
  /// For news. The other end closes as the command begins.
  int channel = -1;
  /// Its working directory.
  std::string folder{};
};

/// Asks for the slots, and keeps them until the client has ended. It connects again whenever it
/// must, so a service that has restarted learns of the transfers that run.
void hold_slots(const service::ServiceLocation& service, service::Transfer request,
                const Client& client);

}  // namespace iogate::transfer

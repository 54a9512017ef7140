// usage: bench-client PORT JOB PHASE
// Reads one copy of a job from the benchmark's server. It links nothing, so that it starts quickly.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "chunk.hpp"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto port = static_cast<std::uint16_t>(std::strtol(argv[1], nullptr, 10));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return 1;
  const int on = 1;
  setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // One chunk is asked for ahead, so that the stream has no gaps.
  const std::string request = std::string("copy ") + argv[2] + ' ' + argv[3] + "\n++";
  std::vector<char> chunk(iogate::bench::kChunkBytes);
  for (std::string_view unsent = request;; unsent = "+") {
    send(server, unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (recv(server, chunk.data(), chunk.size(), MSG_WAITALL) <= 0) return 1;
    if (chunk[0] == iogate::bench::kLastChunk) return 0;
  }
}

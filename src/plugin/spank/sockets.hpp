#pragma once

#include <sys/types.h>

#include <map>
#include <set>

namespace iogate::node {

/// The bytes that each of these TCP sockets has carried so far, by inode. A connection with both
/// ends among them is left out. Empty if the kernel has no socket diagnostics.
std::map<ino_t, double> tcp_bytes(const std::set<ino_t>& sockets);

}  // namespace iogate::node

#pragma once

#include <functional>
#include <memory>

#include "common/config/settings.hpp"

namespace iogate {

/// Follows iogate_mode on a thread that reads only slurm.conf. So turning iogate off works while
/// iogate.conf is broken, and while the rest of the monitor hangs on StateDir.
class ModeWatch {
 public:
  /// `tell` is called on that thread, and never after the destructor has returned.
  explicit ModeWatch(std::function<void(Mode)> tell);
  ModeWatch(const ModeWatch&) = delete;
  ModeWatch& operator=(const ModeWatch&) = delete;
  ~ModeWatch();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace iogate

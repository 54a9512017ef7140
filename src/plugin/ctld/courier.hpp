#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "state/overrides.hpp"
#include "state/private_status.hpp"
#include "state/snapshot.hpp"
#include "state/status.hpp"

#include "plugin/ctld/site.hpp"

namespace iogate::ctld {

/// What is copied from slurm.conf under the controller's lock.
struct SlurmSettings {
  std::string conf_path;
  std::string scheduler_parameters;
  std::string save_dir;

  static SlurmSettings current();
};

/// All that the gate learns from files.
struct Inputs {
  struct Reading {
    SnapshotEntry entry;
    /// On the steady clock, so that a jump of the calendar cannot make it fresh again.
    Time taken_at;
  };

  /// Never null. With no good configuration it is empty, and so holds nothing.
  std::shared_ptr<const Site> site = std::make_shared<Site>(Config{});
  bool configured = false;
  std::string config_problem;
  std::string state_problem;
  std::vector<Reading> readings;
  Overrides overrides;
};

/// Does the gate's file IO. It is never called under a controller lock.
class Courier {
 public:
  /// Keeps the last good configuration if this one is bad.
  void load(const SlurmSettings& slurm);
  /// Reads the state files that have changed. Returns whether the inputs did.
  bool poll();
  void write(const Status& status, const PrivateStatus& front);

  const Inputs& inputs() const { return inputs_; }

 private:
  /// Tells when a file has been replaced or removed.
  class Watch {
   public:
    bool changed(const std::string& path);
    bool exists() const { return stamp_ && *stamp_ != Stamp{}; }

   private:
    using Stamp = std::tuple<ino_t, off_t, time_t, long>;
    std::optional<Stamp> stamp_;
  };

  void install(const std::string& text, const std::string& parameters, const SlurmSettings& slurm);
  void recall_last_good(const SlurmSettings& slurm);
  void read_snapshot(const std::string& path);

  Inputs inputs_;
  Watch snapshot_;
  Watch overrides_;
  std::string snapshot_problem_;
  std::string overrides_problem_;
  std::string write_problem_;
  std::string written_front_;
};

}  // namespace iogate::ctld

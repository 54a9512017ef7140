#pragma once

#include <string>
#include <vector>

#include "tools/submit/description.hpp"

namespace iogate {

inline constexpr std::size_t kMaxParametricJobs = 10000;
/// The size of all the jobs' descriptions together.
inline constexpr std::size_t kMaxExpandedBytes = std::size_t{256} << 20;

/// The jobs that one JDL file stands for: one, unless it has Parameters. gLite's _PARAM_ counts
/// from ParameterStart up to Parameters; DIRAC's %s, %n and %(Name)s take Parameters as a count.
class JobSet {
 public:
  explicit JobSet(std::vector<jdl::Attribute> attributes);

  std::size_t size() const { return size_; }
  /// Whether "%j" stands for the job's id, as it does in DIRAC's parametric jobs.
  bool uses_job_id() const { return uses_job_id_; }
  /// Throws Error once the jobs so far exceed kMaxExpandedBytes.
  Description job(std::size_t index);

 private:
  struct Sequence {
    std::string placeholder;
    /// For each job, one value or a list.
    std::vector<std::vector<std::string>> values;
    /// For each job, whether DIRAC gave a list. Inside a longer text, it writes that as {a,b}.
    std::vector<bool> in_braces{};
  };

  void read_glite(Description& parameters);
  void read_dirac(Description& parameters);
  void add(std::string_view name, Sequence sequence);
  const Sequence* sequence_at(std::string_view text) const;
  void substitute(jdl::Value& value, std::size_t index);
  void charge(std::size_t bytes);

  std::vector<jdl::Attribute> common_;
  std::vector<Sequence> sequences_;
  std::size_t size_ = 1;
  std::size_t expanded_bytes_ = 0;
  bool uses_job_id_ = false;
};

}  // namespace iogate

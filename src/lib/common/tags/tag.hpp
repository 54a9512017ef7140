#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/tags/file_name.hpp"
#include "common/tags/jdl.hpp"

namespace iogate {

/// A file that came as a compact key.
struct KeyedFile {
  FileKey key = 0;
  /// The SE that the submitter's copy of iogate.conf mapped it to, if any.
  std::string storage{};
};

/// What a job says about itself.
struct Tag {
  /// From IOWeight, CPUWeight or a boolean, in that order.
  std::optional<double> io_weight;
  /// PanDA's kB/s per core. Empty if absent or 0.
  std::optional<double> io_intensity;
  /// The slots of the whole job. It goes before any weight.
  std::optional<double> io_streams;
  std::vector<FileName> files;
  std::vector<KeyedFile> file_keys;
  std::vector<std::string> storage;
  std::optional<std::string> vo;
  std::optional<std::string> job_type;
  /// One entry for each of the site's own weight attributes, in the order given to read_tag.
  std::vector<std::optional<double>> site_weights;
};

/// The ioIntensity that counts as weight 1 unless the site sets IntensityScale.
inline constexpr double kDefaultIntensityScale = 1000;

inline constexpr double kMostStreams = 1e6;

/// The weight that the tag gives, if any. With IOStreams it is that of each stream: 1, or 0 for
/// none.
std::optional<double> declared_weight(const Tag& tag, double intensity_scale);

/// Reads a job comment or a whole JDL file. Throws Error, naming the attribute, the value and what
/// is allowed, if a tag is there but wrong.
Tag read_tag(std::string_view text, std::span<const std::string> site_attributes = {});

/// What was given to sbatch, srun or salloc besides the comment.
struct TagOptions {
  std::optional<std::string_view> io_weight;
  std::optional<std::string_view> io_tags;

  bool empty() const { return !io_weight && !io_tags; }
};
/// Reads the options and the comment as one tag. --io-tags may hold nothing but tags.
Tag read_tag(std::string_view comment, const TagOptions& options,
             std::span<const std::string> site_attributes);

/// The same for attributes that are already scanned.
Tag tag_of(std::span<const jdl::Attribute> attributes,
           std::span<const std::string> site_attributes = {});

/// Whether the name is one of the built-in tag attributes.
bool is_tag_attribute(std::string_view name);

}  // namespace iogate

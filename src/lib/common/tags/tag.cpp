#include "common/tags/tag.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

#include "common/tags/characters.hpp"
#include "common/tags/jdl.hpp"
#include "common/tags/spelling.hpp"
#include "common/tags/values.hpp"
#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

enum class Field {
  kIoWeight,
  kCpuWeight,
  kIoBound,
  kCpuBound,
  kIntensity,
  kStreams,
  kInputData,
  kInputSandbox,
  kInputKeys,
  kDataRequirements,
  kStorage,
  kJobType,
  kVo,
};

struct Known {
  std::string_view name;
  Field field;
};

constexpr std::array<Known, 15> kKnown{{
    {"IOWeight", Field::kIoWeight},
    {"CPUWeight", Field::kCpuWeight},
    {"IOBound", Field::kIoBound},
    {"CPUBound", Field::kCpuBound},
    {"ioIntensity", Field::kIntensity},
    {"IOStreams", Field::kStreams},
    {"InputData", Field::kInputData},
    {"Parameters.InputData", Field::kInputData},
    {"InputSandbox", Field::kInputSandbox},
    {"InputKeys", Field::kInputKeys},
    {"DataRequirements", Field::kDataRequirements},
    {"StorageElement", Field::kStorage},
    {"JobType", Field::kJobType},
    {"VirtualOrganisation", Field::kVo},
    {"VirtualOrganization", Field::kVo},
}};

const Known* find_known(std::string_view name) {
  for (const Known& known : kKnown) {
    if (known.name.size() == name.size() && iequals(known.name, name)) return &known;
  }
  return nullptr;
}

/// Most comments are other people's. They cost one pass and no allocation.
bool may_hold_tag(std::string_view text, std::span<const std::string> site_attributes) {
  for (auto at = text.find('='); at != std::string_view::npos; at = text.find('=', at + 1)) {
    const std::string_view name = jdl::name_before(text, at);
    if (find_known(name) != nullptr) return true;
    for (const std::string& attribute : site_attributes) {
      if (iequals(attribute, name)) return true;
    }
  }
  return false;
}

bool is_storage_name(std::string_view name) {
  constexpr std::size_t kMaxLength = 255;
  const auto fits = [](char c) { return is_alnum(c) || is_one_of(c, "_-.:+/"); };
  return name.size() <= kMaxLength && std::all_of(name.begin(), name.end(), fits);
}

/// A known attribute under its documented name.
struct Entry {
  std::string_view name;
  const jdl::Value* value;

  [[noreturn]] void refuse(std::string_view allowed) const {
    if (value->source.empty()) throw Error("{} has no value: it must be {}", name, allowed);
    const bool unclosed = value->kind == jdl::Value::Kind::kUnclosed;
    throw Error("{}={} {}: it must be {}", name, jdl::shown(value->source),
                unclosed ? "lacks a closing bracket" : "is not valid", allowed);
  }

  double weight() const {
    const std::optional<double> number = jdl::number_of(*value);
    if (!number || *number < 0 || *number > 1) refuse("one number from 0 to 1, such as 0.8");
    return std::abs(*number);
  }

  double intensity() const {
    const std::optional<double> number = jdl::number_of(*value);
    if (!number || *number < 0) refuse("one number of kB/s per core, 0 or more");
    return *number;
  }

  double streams() const {
    const std::optional<double> number = jdl::number_of(*value);
    if (!number || *number < 0 || *number > kMostStreams)
      refuse("one number from 0 to 1000000, such as 1");
    return std::abs(*number);
  }

  double boolean() const {
    const std::optional<bool> truth = jdl::boolean_of(*value);
    if (!truth) refuse("true or false");
    return *truth ? 1 : 0;
  }

  std::vector<std::string> words(std::string_view allowed) const {
    auto found = jdl::words_of(*value);
    if (!found) refuse(allowed);
    return std::move(*found);
  }

  std::vector<std::string> storage() const {
    constexpr std::string_view kAllowed = R"(a name or a list of names, such as {"se1", "se2"})";
    std::vector<std::string> names;
    std::unordered_set<std::string> seen;
    for (const std::string& word : words(kAllowed)) {
      for (const std::string_view part : split(word, ',')) {
        const std::string_view each = trim(part);
        if (each.empty() || has_placeholder(each)) continue;
        if (!is_storage_name(each)) refuse(kAllowed);
        if (seen.insert(lower(each)).second) names.emplace_back(each);
      }
    }
    return names;
  }
};

/// An attribute that may be repeated, but only with the same value.
template <typename Value>
struct Once {
  std::optional<Value> value;
  std::string_view source;

  void set(const Entry& entry, Value next) {
    if (value && *value != next) {
      throw Error("{} is ambiguous: it is given as {} and as {}; only one value is allowed",
                  entry.name, jdl::shown(source), jdl::shown(entry.value->source));
    }
    value = std::move(next);
    source = entry.value->source;
  }
};

/// Rounded, so that CPUWeight=0.7 is the same weight as IOWeight=0.3 at a threshold.
double complement(double weight) {
  constexpr double kScale = 1e12;
  return std::round((1 - weight) * kScale) / kScale;
}

class Reader {
 public:
  explicit Reader(std::span<const std::string> site_attributes)
      : site_attributes_(site_attributes), site_weights_(site_attributes.size()) {}

  void add(const jdl::Attribute& attribute) {
    for (std::size_t i = 0; i < site_attributes_.size(); ++i) {
      if (!iequals(site_attributes_[i], attribute.name)) continue;
      const Entry entry{site_attributes_[i], &attribute.value};
      site_weights_[i].set(entry, entry.weight());
    }
    if (const Known* known = find_known(attribute.name)) {
      add(known->field, {known->name, &attribute.value});
    }
  }

  Tag finish() && {
    tag_.io_weight = io_weight();
    if (intensity_.value > 0) tag_.io_intensity = intensity_.value;
    tag_.io_streams = streams_.value;
    if (storage_.value) tag_.storage = std::move(*storage_.value);
    for (const Once<double>& weight : site_weights_) tag_.site_weights.push_back(weight.value);
    return std::move(tag_);
  }

 private:
  void add(Field field, const Entry& entry) {
    switch (field) {
      case Field::kIoWeight:
        return io_weight_.set(entry, entry.weight());
      case Field::kCpuWeight:
        return cpu_weight_.set(entry, entry.weight());
      case Field::kIoBound:
        return io_bound_.set(entry, entry.boolean());
      case Field::kCpuBound:
        return cpu_bound_.set(entry, entry.boolean());
      case Field::kIntensity:
        return intensity_.set(entry, entry.intensity());
      case Field::kStreams:
        return streams_.set(entry, entry.streams());
      case Field::kInputData:
        return add_files(entry, "");
      case Field::kInputSandbox:
        return add_files(entry, "lfn:");
      case Field::kInputKeys:
        return add_keys(entry);
      case Field::kDataRequirements:
        return add_requirements(entry);
      case Field::kStorage:
        return storage_.set(entry, entry.storage());
      case Field::kJobType:
        return set_label(entry, tag_.job_type);
      case Field::kVo:
        return set_label(entry, tag_.vo);
    }
  }

  std::optional<double> io_weight() const {
    if (io_weight_.value) return io_weight_.value;
    if (cpu_weight_.value) return complement(*cpu_weight_.value);
    if (!cpu_bound_.value) return io_bound_.value;
    if (io_bound_.value == cpu_bound_.value) {
      throw Error("IOBound={0} contradicts CPUBound={0}: give one of them, or IOWeight",
                  cpu_bound_.value > 0);
    }
    return complement(*cpu_bound_.value);
  }

  void add_files(const Entry& entry, std::string_view prefix) {
    for (const std::string& word : entry.words(R"(a file or a list, such as {"/vo/a", "/vo/b"})")) {
      if (!istarts_with(word, prefix)) continue;
      std::optional<FileName> file = normalise_file_name(word);
      if (file && seen_files_.insert(file->text()).second) tag_.files.push_back(std::move(*file));
    }
  }

  void add_keys(const Entry& entry) {
    constexpr std::string_view kAllowed = "the keys that 'iogate tag make' prints";
    for (const std::string& word : entry.words(kAllowed)) {
      const std::size_t start = word.rfind(':') + 1;
      const std::string storage = word.substr(0, start == 0 ? 0 : start - 1);
      const auto keys = decode_file_keys(std::string_view(word).substr(start));
      if (!keys || !is_storage_name(storage)) entry.refuse(kAllowed);
      for (const FileKey key : *keys) tag_.file_keys.push_back({key, storage});
    }
  }

  void add_requirements(const Entry& entry) {
    if (entry.value->kind == jdl::Value::Kind::kUnclosed) {
      entry.refuse(R"(a list of ads, such as {[InputData = "/vo/a"]})");
    }
    const auto add_ad = [this](const jdl::Value& ad) {
      for (const jdl::Attribute& member : ad.members) {
        if (iequals(member.name, "InputData")) add_files({"InputData", &member.value}, "");
      }
    };
    add_ad(*entry.value);
    std::for_each(entry.value->items.begin(), entry.value->items.end(), add_ad);
  }

  /// These names are common outside JDL too, so an odd value is ignored. The last one counts.
  static void set_label(const Entry& entry, std::optional<std::string>& label) {
    const auto words = jdl::words_of(*entry.value);
    if (words && !words->empty() && !has_placeholder(words->front())) label = words->front();
  }

  std::span<const std::string> site_attributes_;
  std::vector<Once<double>> site_weights_;
  Once<double> io_weight_, cpu_weight_, io_bound_, cpu_bound_, intensity_, streams_;
  Once<std::vector<std::string>> storage_;
  std::unordered_set<std::string> seen_files_;
  Tag tag_;
};

}  // namespace

std::optional<double> declared_weight(const Tag& tag, double intensity_scale) {
  if (tag.io_streams) return *tag.io_streams > 0 ? 1 : 0;
  if (tag.io_weight || !tag.io_intensity) return tag.io_weight;
  return std::min(1.0, *tag.io_intensity / intensity_scale);
}

bool is_tag_attribute(std::string_view name) { return find_known(name) != nullptr; }

Tag tag_of(std::span<const jdl::Attribute> attributes,
           std::span<const std::string> site_attributes) {
  Reader reader(site_attributes);
  for (const jdl::Attribute& attribute : attributes) reader.add(attribute);
  return std::move(reader).finish();
}

Tag read_tag(std::string_view text, std::span<const std::string> site_attributes) {
  jdl::check_text(text);
  if (may_hold_tag(text, site_attributes)) {
    return tag_of(jdl::scan(text).attributes, site_attributes);
  }
  Tag untagged;
  untagged.site_weights.resize(site_attributes.size());
  return untagged;
}

Tag read_tag(std::string_view comment, const TagOptions& options,
             std::span<const std::string> site_attributes) {
  if (options.empty()) return read_tag(comment, site_attributes);
  const std::string_view tags = options.io_tags.value_or("");
  // Slurm limits the comment to this, but not the options.
  constexpr std::size_t kMaxOptionBytes = 1024;
  if (std::max(tags.size(), options.io_weight.value_or("").size()) > kMaxOptionBytes)
    throw Error("--io-tags and --io-weight take at most {} bytes", kMaxOptionBytes);
  jdl::Document given = jdl::scan(tags);
  std::string_view stray = given.prose;
  for (const jdl::Attribute& attribute : given.attributes) {
    const auto is_it = [&](const std::string& name) { return iequals(name, attribute.name); };
    if (!is_tag_attribute(attribute.name) && std::ranges::none_of(site_attributes, is_it))
      stray = attribute.name;
  }
  if (!stray.empty()) {
    const std::string hint = spelling_hint(tags);
    throw Error("--io-tags: {}",
                hint.empty()
                    ? fmt::format("'{}' is not a tag such as IOWeight=0.8", jdl::shown(stray))
                    : hint);
  }
  if (options.io_weight) {
    if (!parse_number(trim(*options.io_weight)))
      throw Error(
          "--io-weight={} is not valid: IOWeight must be one number from 0 to 1, such as 0.8",
          jdl::shown(*options.io_weight));
    given.attributes.push_back({"IOWeight", jdl::string_value(*options.io_weight)});
  }
  if (may_hold_tag(comment, site_attributes))
    std::ranges::move(jdl::scan(comment).attributes, std::back_inserter(given.attributes));
  return tag_of(given.attributes, site_attributes);
}

}  // namespace iogate

#include "tools/submit/comment.hpp"

#include <algorithm>
#include <map>

#include "common/tags/characters.hpp"
#include "common/tags/values.hpp"
#include "common/util/error.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"
#include "gate/policy/classify.hpp"

namespace iogate {
namespace {

/// Some compute elements interpret backslashes on the way to sbatch, so tags are written without.
bool is_inert(char c) { return !is_control(c) && c != '\\' && c != '"'; }

std::string inert_string(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](char c) { return !is_inert(c); }, '?');
  return '"' + text + '"';
}

std::string string_or_list(std::vector<std::string> words) {
  for (std::string& word : words) word = inert_string(word);
  return words.size() == 1 ? words.front() : "{" + join(words, ",") + "}";
}

std::string statements(std::vector<std::string> parts) {
  std::erase(parts, "");
  return join(parts, "; ");
}

bool is_json(std::string_view text) {
  return is_one_of(trim(text).empty() ? ' ' : trim(text).front(), "{[") &&
         failure_of([&] { Json::parse(text); }).empty();
}

/// In JSON the tag becomes the first string, where it reads as it does in prose.
std::string with_kept(std::string tag, std::string_view kept) {
  if (tag.empty() || !is_json(kept)) return statements({std::move(tag), std::string(kept)});
  if (tag.find('\'') != std::string::npos)
    throw Error("a tag that holds ' cannot go into a JSON comment");
  std::ranges::replace(tag, '"', '\'');
  const std::string_view rest = trim(trim(kept).substr(1));
  return fmt::format("{}\"{};\"{}{}", trim(kept).front() == '{' ? "{\"iogate\":" : "[", tag,
                     rest.size() > 1 ? "," : "", rest);
}

/// Everything but the files. What `kept` says is not said again, since that would be ambiguous.
std::string describe(const Tag& tag, const Tag& kept, const SiteView& site, Comment& comment) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view name, const std::string& value, bool overruled) {
    if (!overruled) return parts.push_back(fmt::format("{}={}", name, value));
    comment.warnings.push_back(fmt::format("{} is left out: the comment already sets it", name));
  };
  const auto add_number = [&](std::string_view name, std::optional<double> value, bool overruled) {
    if (value) add(name, fmt::format("{}", *value), overruled);
  };
  add_number("IOWeight", tag.io_weight, kept.io_weight.has_value());
  add_number("IOStreams", tag.io_streams, kept.io_streams.has_value());
  add_number("ioIntensity", tag.io_intensity, kept.io_intensity.has_value());
  for (std::size_t i = 0; i < tag.site_weights.size(); ++i) {
    add_number(site.attributes.at(i), tag.site_weights[i], kept.site_weights.at(i).has_value());
  }
  if (!tag.storage.empty())
    add("StorageElement", string_or_list(tag.storage), !kept.storage.empty());
  if (tag.vo) add("VirtualOrganisation", inert_string(*tag.vo), kept.vo.has_value());
  if (tag.job_type) add("JobType", inert_string(*tag.job_type), kept.job_type.has_value());
  return statements(std::move(parts));
}

/// A spelling without credentials that reads back as the same file, if there is one.
std::optional<std::string> spelling_of(const FileName& file) {
  const std::string_view root = file.scheme.find("root") == std::string::npos ? "" : "/";
  std::string text = file.host.empty()
                         ? file.path
                         : fmt::format("{}://{}{}{}", file.scheme, file.host, root, file.path);
  if (leading(text, is_inert) != text || normalise_file_name(text) != file) return std::nullopt;
  return text;
}

KeyedFile key_of(const FileName& file, const PathIndex& paths, const Config& config) {
  const PlacedFile placed = paths.place(file);
  return {file_key(placed.name), placed.storage ? config.resources[*placed.storage].name : ""};
}

/// Keys are grouped by SE, with the first file's SE first.
std::string keys_statement(std::span<const KeyedFile> files) {
  std::map<std::string_view, std::size_t> places;
  std::vector<std::string> groups;
  for (const KeyedFile& file : files) {
    const auto [place, is_new] = places.emplace(file.storage, groups.size());
    if (is_new) groups.push_back(file.storage.empty() ? "" : file.storage + ":");
    groups[place->second] += encode_file_key(file.key);
  }
  return groups.empty() ? "" : "InputKeys=" + string_or_list(std::move(groups));
}

std::string names_statement(std::vector<std::string> names) {
  return names.empty() ? "" : "InputData=" + string_or_list(std::move(names));
}

/// The files in at most `room` bytes.
std::string describe_files(const Tag& tag, const SiteView& site, std::size_t room,
                           Comment& comment) {
  std::vector<std::string> names;
  for (const FileName& file : tag.files) {
    std::optional<std::string> name = spelling_of(file);
    if (!name || names.size() > room) break;
    names.push_back(std::move(*name));
  }
  std::string whole = statements({names_statement(names), keys_statement(tag.file_keys)});
  if (names.size() == tag.files.size() && whole.size() <= room) return whole;

  // Without the site's prefixes, one name has to show slurmctld where the files are.
  const bool by_name = !site.is_known && tag.storage.empty() && !names.empty() &&
                       names_statement({names.front()}).size() <= room / 2;
  names.resize(by_name ? 1 : 0);
  const std::size_t total = tag.files.size() + tag.file_keys.size();
  const PathIndex paths(site.config);
  std::vector<KeyedFile> keys;
  std::string text = names_statement(names);
  for (std::size_t i = names.size(); i < total; ++i) {
    keys.push_back(i < tag.files.size() ? key_of(tag.files[i], paths, site.config)
                                        : tag.file_keys[i - tag.files.size()]);
    std::string longer = statements({names_statement(names), keys_statement(keys)});
    if (longer.size() > room) {
      comment.warnings.push_back(
          fmt::format("only the first {} of {} input files fit in Slurm's comment", i, total));
      break;
    }
    text = std::move(longer);
  }
  return text;
}

/// Adds the files or SEs that `text` lists.
void add_items(std::string_view name, std::string_view text, jdl::Value& list) {
  list.kind = jdl::Value::Kind::kList;
  list.source = text;
  if (!text.starts_with('{')) {
    for (const std::string_view item : split(text, ','))
      list.items.push_back(jdl::string_value(item));
    return;
  }
  const std::string statement = "list=" + std::string(text);
  const auto words = jdl::words_of(jdl::scan(statement).attributes.at(0).value);
  if (!words) throw Error("{}={} is not a complete list", name, jdl::shown(text));
  for (const std::string& word : *words) {
    list.items.push_back(jdl::string_value(word));
    list.items.back().source = text;
  }
}

std::string_view name_of(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  return equals == std::string_view::npos ? "" : trim(assignment.substr(0, equals));
}

/// BLAH leaves a string's quotes in its value.
std::string_view value_of(std::string_view assignment) {
  const std::string_view text = trim(assignment.substr(assignment.find('=') + 1));
  const bool quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

Comment write_comment(const Tag& tag, const SiteView& site, std::string_view existing) {
  Comment comment;
  const std::string head = describe(tag, read_tag(existing, site.attributes), site, comment);
  const std::size_t used =
      with_kept(head.empty() && is_json(existing) ? " " : head, existing).size();
  if (used > kMaxCommentBytes) {
    throw Error("the comment needs {} bytes without its files, and Slurm allows {}", used,
                kMaxCommentBytes);
  }
  const std::size_t taken = used == 0 ? 0 : std::min(kMaxCommentBytes, used + 2);
  comment.text = with_kept(
      statements({head, describe_files(tag, site, kMaxCommentBytes - taken, comment)}), existing);
  return comment;
}

std::vector<jdl::Attribute> read_assignments(std::span<const std::string> assignments,
                                             const SiteView& site) {
  std::vector<jdl::Attribute> attributes{{"InputData", {}}, {"StorageElement", {}}};
  const std::size_t lists = attributes.size();
  for (const std::string_view assignment : assignments) {
    const std::string_view name = name_of(assignment);
    if (!site.has_attribute(name)) {
      throw Error("'{}' is not NAME=VALUE with the name of a tag, such as IOWeight=0.8",
                  jdl::shown(assignment));
    }
    const std::string_view text = value_of(assignment);
    std::size_t list = 0;
    while (list < lists && !iequals(attributes[list].name, name)) ++list;
    if (list < lists) {
      add_items(name, text, attributes[list].value);
    } else {
      attributes.push_back({name, jdl::string_value(text)});
    }
  }
  std::erase_if(attributes, [&](const jdl::Attribute& each) {
    return each.value.kind == jdl::Value::Kind::kBare;
  });
  return attributes;
}

Comment forward_assignments(std::span<const std::string> assignments, const SiteView& site,
                            std::string_view existing) {
  std::vector<std::string> known;
  for (const std::string& assignment : assignments) {
    if (site.has_attribute(name_of(assignment))) known.push_back(assignment);
  }
  try {
    return write_comment(tag_of(read_assignments(known, site), site.attributes), site, existing);
  } catch (const Error& error) {
    for (std::string& each : known) {
      each = fmt::format("{}={}", name_of(each), inert_string(jdl::shown(value_of(each))));
    }
    // A shortened name would stand for another file.
    std::erase_if(known, [](const std::string& each) { return istarts_with(each, "Input"); });
    known.emplace_back(existing);
    return {statements(std::move(known)), {error.what()}};
  }
}

}  // namespace iogate

#include "common/tags/tag.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "cli/command.hpp"
#include "common/tags/spelling.hpp"
#include "common/util/error.hpp"
#include "common/util/file.hpp"
#include "common/util/json.hpp"
#include "common/util/text.hpp"
#include "tools/submit/comment.hpp"
#include "tools/submit/words.hpp"

namespace iogate {
namespace {

struct ParseOptions {
  std::optional<std::string> text;
  std::optional<std::string> file;
  bool json = false;
};

Json tag_json(const Tag& tag) {
  const std::optional<double> weight = declared_weight(tag, kDefaultIntensityScale);
  Json files = Json::array();
  for (const FileName& file : tag.files) files.push(file.text());
  Json keys = Json::array();
  for (const KeyedFile& file : tag.file_keys) keys.push(encode_file_key(file.key));
  return Json::object({{"tagged", weight.has_value()},
                       {"io_weight", weight},
                       {"io_intensity", tag.io_intensity},
                       {"io_streams", tag.io_streams},
                       {"files", files},
                       {"file_keys", keys},
                       {"storage", tag.storage},
                       {"vo", tag.vo},
                       {"job_type", tag.job_type}});
}

void print_tag(const Tag& tag) {
  const auto line = [](std::string_view label, std::string_view value) {
    fmt::print("{:<10}{}\n", label, printable(value, value.size()));
  };
  const std::optional<double> weight = declared_weight(tag, kDefaultIntensityScale);
  if (!tag.io_streams) line("IO weight", weight ? fmt::format("{}", *weight) : "not given");
  if (tag.io_streams) line("Streams", fmt::format("{} for the whole job", *tag.io_streams));
  if (tag.io_intensity) line("Intensity", fmt::format("{} kB/s per core", *tag.io_intensity));
  if (!tag.storage.empty()) line("Storage", join(tag.storage, ", "));
  if (tag.vo) line("VO", *tag.vo);
  if (tag.job_type) line("Job type", *tag.job_type);
  for (const FileName& file : tag.files) line("File", file.text());
  for (const KeyedFile& file : tag.file_keys) line("File key", encode_file_key(file.key));
}

int parse(const ParseOptions& options) {
  if (options.text.has_value() == options.file.has_value()) {
    throw UsageError{"tag parse takes either TEXT or --file PATH"};
  }
  const Tag tag =
      read_tag(options.file ? read_file(*options.file, jdl::kMaxBytes) : options.text.value_or(""));
  const std::string hint = spelling_hint(options.text.value_or(""));
  if (!hint.empty()) fmt::print(stderr, "iogate: warning: {}\n", hint);
  if (options.json) {
    fmt::print("{}\n", tag_json(tag).dump());
  } else {
    print_tag(tag);
  }
  return 0;
}

void define_parse(Command command) {
  auto options = std::make_shared<ParseOptions>();
  command.option("TEXT", options->text, "A job comment");
  command.option("--file", options->file, "Read a JDL file instead");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] { return parse(*options); });
}

struct MakeOptions {
  std::vector<std::string> assignments;
  std::optional<std::string> file;
  std::optional<std::string> inputs;
  std::string keep;
  std::string keep_options;
  std::string format = "comment";
  bool forward = false;
  bool json = false;
};

Tag tag_to_write(const MakeOptions& options, const SiteView& site) {
  const std::string text = options.file ? read_file(*options.file, jdl::kMaxBytes) : "";
  std::string inputs = options.inputs ? read_file(*options.inputs, jdl::kMaxBytes) : "";
  jdl::check_text(inputs);
  std::replace(inputs.begin(), inputs.end(), '\r', '\n');
  std::vector<jdl::Attribute> attributes = jdl::scan(text).attributes;
  for (jdl::Attribute& given : read_assignments(options.assignments, site)) {
    attributes.push_back(std::move(given));
  }
  for (const std::string_view line : split(without_bom(inputs), '\n')) {
    if (!trim(line).empty() && !trim(line).starts_with('#'))
      attributes.push_back({"InputData", jdl::string_value(line)});
  }
  return tag_of(attributes, site.attributes);
}

std::string formatted(const std::string& comment, const std::string& format) {
  if (format == "comment") return comment;
  if (format == "shell") return "--comment=" + shell_quote(comment);
  if (format == "sbatch") return "#SBATCH --comment=" + directive_quote(comment);
  throw UsageError{"--format must be comment, shell or sbatch"};
}

int make(const MakeOptions& options) {
  const bool from_files = options.file || options.inputs;
  if (options.forward ? from_files : !from_files && options.assignments.empty()) {
    throw UsageError{"tag make takes NAME=VALUE, --file or --inputs; --forward only the first"};
  }
  const SiteView site = local_site();
  std::vector<std::string> earlier = split_directives(options.keep_options);
  const std::string existing = take_comment(earlier).value_or(options.keep);
  Comment comment = options.forward ? forward_assignments(options.assignments, site, existing)
                                    : write_comment(tag_to_write(options, site), site, existing);
  if (site.problem) comment.warnings.push_back(*site.problem);
  const std::string text = formatted(comment.text, options.format);
  for (const std::string& warning : comment.warnings) fmt::print(stderr, "iogate: {}\n", warning);
  if (options.json) {
    fmt::print("{}\n",
               Json::object({{"comment", comment.text}, {"warnings", comment.warnings}}).dump());
  } else if (!options.forward || comment.text != existing) {
    fmt::print("{}\n", text);
  }
  return 0;
}

void define_make(Command command) {
  auto options = std::make_shared<MakeOptions>();
  command.option("ASSIGNMENT", options->assignments,
                 "NAME=VALUE, such as IOWeight=0.8 or InputData=/vo/a");
  command.option("--file", options->file, "Take the tags of a JDL file");
  command.option("--inputs", options->inputs, "Take input files from a list, one on each line");
  command.option("--keep", options->keep, "A comment to keep after the tag");
  command.option("--keep-options", options->keep_options,
                 "#SBATCH lines or options whose --comment is to be kept");
  command.option("--format", options->format, "comment (the default), shell or sbatch");
  command.flag("--forward", options->forward,
               "For hooks: skip other names, and leave wrong values for slurmctld to judge");
  command.flag("--json", options->json, "Print JSON");
  command.run([options] { return make(*options); });
}

void define(Command command) {
  define_make(command.subcommand("make", "Print a tag as a job comment"));
  define_parse(command.subcommand("parse", "Show what a comment or JDL file says about a job"));
}

const Subcommand kTag("tag", "Read and write job tags", define);

}  // namespace
}  // namespace iogate

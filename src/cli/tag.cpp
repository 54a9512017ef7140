#include "tags/tag.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/command.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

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
  for (const FileKey key : tag.file_keys) keys.push(encode_file_key(key));
  return Json::object({{"tagged", weight.has_value()},
                       {"io_weight", weight},
                       {"io_intensity", tag.io_intensity},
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
  line("IO weight", weight ? fmt::format("{}", *weight) : "not given");
  if (tag.io_intensity) line("Intensity", fmt::format("{} kB/s per core", *tag.io_intensity));
  if (!tag.storage.empty()) line("Storage", join(tag.storage, ", "));
  if (tag.vo) line("VO", *tag.vo);
  if (tag.job_type) line("Job type", *tag.job_type);
  for (const FileName& file : tag.files) line("File", file.text());
  for (const FileKey key : tag.file_keys) line("File key", encode_file_key(key));
}

int parse(const ParseOptions& options) {
  if (options.text.has_value() == options.file.has_value()) {
    throw UsageError{"tag parse takes either TEXT or --file PATH"};
  }
  const Tag tag =
      read_tag(options.file ? read_file(*options.file, jdl::kMaxBytes) : options.text.value_or(""));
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

void define(Command command) {
  define_parse(command.subcommand("parse", "Show what a comment or JDL file says about a job"));
}

const Subcommand kTag("tag", "Read and write job tags", define);

}  // namespace
}  // namespace iogate

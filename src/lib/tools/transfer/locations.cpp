#include "tools/transfer/locations.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/service/storage_map.hpp"
#include "common/tags/file_name.hpp"
#include "common/util/text.hpp"

namespace iogate::transfer {
namespace {

using service::Location;

enum Form : std::size_t { kUrl, kAbsolute, kRelative, kForms };

std::vector<std::string> words_of(const std::string& argument) {
  // A path may hold spaces. So may a script, whose words are its own.
  std::vector<std::string> words{argument};
  if (argument.find_first_of(" \t\n") == std::string::npos) return words;
  std::string script = argument;
  std::ranges::replace_if(
      script, [](char c) { return std::string_view("\n\t;|<>()").find(c) != std::string::npos; },
      ' ');
  if (!argument.starts_with('/')) words.clear();
  for (std::string& word : split_words(script)) words.push_back(std::move(word));
  return words;
}

/// What follows the key in "--input=VALUE" or "if=VALUE", and otherwise the whole word.
std::string_view value_of(std::string_view word) {
  const std::size_t equals = word.find('=');
  return equals < word.find_first_of("/:") ? word.substr(equals + 1) : word;
}

std::optional<Location> url_location(std::string_view url) {
  // A wildcard or a variable names no single file, but its folder lies on the same SE.
  const std::size_t open = url.find_first_of("*${[", url.find('/', url.find("://") + 3));
  const std::optional<FileName> file = normalise_file_name(url.substr(0, open));
  if (!file) return std::nullopt;
  const FileServer server = server_of(*file);
  return Location{
      .authority = file->host, .host = server.host, .port = server.port, .path = file->path};
}

std::string text_of(const traffic::IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, address.data(), text.data(), text.size());
}

/// Empty for a bare word that names no file.
std::string real_path(const std::string& word, const std::filesystem::path& folder) {
  std::error_code ignored;
  if (word.find('/') == std::string::npos && !std::filesystem::exists(folder / word, ignored))
    return "";
  const std::string real = std::filesystem::weakly_canonical(folder / word, ignored);
  return real.size() <= service::kMaxText ? real : "";
}

}  // namespace

std::vector<Location> locations_in(const std::vector<std::string>& arguments) {
  std::array<std::vector<Location>, kForms> found;
  const auto add = [&](Form form, Location location) {
    if (location.path.size() + location.authority.size() <= service::kMaxText)
      found.at(form).push_back(std::move(location));
  };
  for (const std::string& argument : arguments) {
    for (const std::string& word : words_of(argument)) {
      const std::string_view value = value_of(word);
      if (value.find("://") != std::string_view::npos) {
        if (std::optional<Location> location = url_location(value)) add(kUrl, std::move(*location));
      } else if (value.starts_with('/')) {
        add(kAbsolute, {.path = std::string(value)});
      } else if (!value.empty() && !value.starts_with('-') &&
                 value.find_first_of(":=") == std::string_view::npos) {
        add(kRelative, {.path = std::string(value)});
      }
    }
  }
  std::vector<Location> all;
  for (const std::vector<Location>& of_form : found) {
    // A long list of one form must leave room for the others, such as a copy's target.
    const std::size_t most = service::kMaxLocations / kForms;
    for (std::size_t i = 0; i < of_form.size(); ++i) {
      if (i + 1 < most || i + 1 == of_form.size()) all.push_back(of_form[i]);
    }
  }
  return all;
}

void look_up(std::vector<Location>& locations, const std::string& folder) {
  for (Location& location : locations) {
    if (location.host.empty()) {
      location.path = real_path(location.path, folder);
      continue;
    }
    for (const traffic::IpAddress& address : traffic::resolve(location.host)) {
      if (location.addresses.size() < service::kMaxLocations)
        location.addresses.push_back(text_of(address));
    }
  }
  std::erase_if(locations, [](const Location& location) { return location.path.empty(); });
}

}  // namespace iogate::transfer

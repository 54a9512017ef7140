#include "common/tags/file_name.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/tags/characters.hpp"
#include "common/tags/rucio.hpp"
#include "common/util/hash.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kKeyDigits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::size_t kKeyDigitBits = 6;

struct Scheme {
  std::string_view name;
  std::string_view port;
  bool percent_encoded = false;
};

Scheme find_scheme(std::string_view name) {
  constexpr std::array<Scheme, 11> kSchemes{{
      {"root", "1094"},
      {"roots", "1094"},
      {"xroot", "1094"},
      {"xroots", "1094"},
      {"http", "80", true},
      {"dav", "80", true},
      {"https", "443", true},
      {"davs", "443", true},
      {"gsiftp", "2811"},
      {"srm", "8443"},
      {"dcap", "22125"},
  }};
  for (const Scheme& scheme : kSchemes) {
    if (iequals(scheme.name, name)) return scheme;
  }
  return {name, ""};
}

/// The scheme's name, or nothing if the text is no URL.
std::string_view scheme_of(std::string_view text) {
  const std::string_view name = leading(text, [](char c) { return is_alnum(c) || c == '+'; });
  return text.substr(name.size()).starts_with("://") ? name : std::string_view();
}

std::string percent_decoded(std::string_view text) {
  std::string result;
  for (; !text.empty(); text.remove_prefix(1)) {
    unsigned char byte = 0;
    // No path holds a NUL, so that escape stays as it is.
    const bool escape = text.size() >= 3 && text.front() == '%' && !text.starts_with("%00") &&
                        std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr == &text[2] + 1;
    result += escape ? static_cast<char>(byte) : text.front();
    if (escape) text.remove_prefix(2);
  }
  return result;
}

/// Drops empty and "." components. ".." stays, as the directory before it may be a link.
std::string clean_path(std::string_view path, bool absolute) {
  std::string result;
  result.reserve(path.size() + 1);
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), part.size() + 1));
    if (part.empty() || part == ".") continue;
    if (absolute || !result.empty()) result += '/';
    result += part;
  }
  return result.empty() && absolute ? "/" : result;
}

bool is_pattern(std::string_view path) {
  return path.find('*') != kNone || path.find('?') != kNone || has_placeholder(path);
}

std::optional<std::string> host_of(std::string_view authority, const Scheme& scheme) {
  authority.remove_prefix(authority.rfind('@') + 1);
  const std::size_t colon = authority.rfind(':');
  if (colon != kNone && !authority.ends_with(']')) {
    const std::string_view port = authority.substr(colon + 1);
    // Anything else may be the start of a password that holds a slash.
    if (leading(port, is_digit) != port) return std::nullopt;
    if (port.empty() || port == scheme.port) authority = authority.substr(0, colon);
  }
  if (is_pattern(authority)) return std::nullopt;
  return iequals(scheme.name, "file") && iequals(authority, "localhost") ? "" : lower(authority);
}

/// SRM keeps the path in the query, after the address of its web service.
std::optional<std::string_view> srm_path(std::string_view query) {
  for (const std::string_view field : split(query, '&')) {
    if (istarts_with(field, "SFN=")) return field.substr(0, field.find('?')).substr(4);
  }
  return std::nullopt;
}

/// A proxy's URL ends in the URL of the file itself: root://cache//root://origin//path.
std::string_view origin_url(std::string_view url) {
  const std::string_view address = url.substr(0, url.find('?'));
  const std::size_t last = address.rfind("://");
  const std::string_view inner = url.substr(address.rfind('/', last) + 1);
  return scheme_of(inner).empty() ? url : inner;
}

std::optional<FileName> from_url(std::string_view url) {
  const Scheme scheme = find_scheme(scheme_of(url));
  url.remove_prefix(scheme.name.size() + std::string_view("://").size());
  const std::string_view address = leading(url, [](char c) { return c != '?' && c != '#'; });
  const std::string_view authority = address.substr(0, address.find('/'));
  std::string_view path = address.substr(authority.size());
  if (scheme.name == "srm" && address.size() < url.size()) {
    path = srm_path(url.substr(address.size() + 1)).value_or(path);
  }
  std::optional<std::string> host = host_of(authority, scheme);
  if (!host || is_pattern(path)) return std::nullopt;
  return FileName{std::move(*host),
                  clean_path(scheme.percent_encoded ? percent_decoded(path) : path, true),
                  lower(scheme.name)};
}

std::optional<FileName> from_logical_name(std::string_view name) {
  // A question mark starts a query if a field follows. Otherwise it is a wildcard.
  const std::size_t mark = name.find('?');
  if (mark != kNone && name.find('=', mark) != kNone) name = name.substr(0, mark);
  if (is_pattern(name) || istarts_with(name, "SB:")) return std::nullopt;
  if (istarts_with(name, "guid:")) return FileName{{}, lower(name)};
  return FileName{{}, clean_path(name, name.starts_with('/'))};
}

}  // namespace

std::string FileName::text() const {
  const std::optional<std::string> rucio = rucio_name(path);
  if (host.empty()) return rucio.value_or(path);
  return "//" + host + (rucio ? "/" + *rucio : path);
}

FileServer server_of(const FileName& file) {
  std::string_view host = file.host;
  std::string_view port = find_scheme(file.scheme).port;
  if (const std::size_t colon = host.rfind(':'); colon != kNone && !host.ends_with(']')) {
    port = host.substr(colon + 1);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  std::uint16_t number = 0;
  std::from_chars(port.data(), port.data() + port.size(), number);
  return {std::string(host), number};
}

std::optional<FileName> normalise_file_name(std::string_view spelling) {
  spelling = trim(spelling);
  for (const std::string_view prefix : {"lfn:", "pfn:"}) {
    if (istarts_with(spelling, prefix)) spelling = trim(spelling.substr(prefix.size()));
  }
  if (istarts_with(spelling, "file:/") && scheme_of(spelling).empty()) {
    spelling.remove_prefix(spelling.find('/'));
  }
  std::optional<FileName> file =
      scheme_of(spelling).empty() ? from_logical_name(spelling) : from_url(origin_url(spelling));
  const auto has_control = [](const std::string& text) {
    return std::any_of(text.begin(), text.end(), is_control);
  };
  if (!file || file->path.empty() || has_control(file->path) || has_control(file->host)) {
    return std::nullopt;
  }
  return file;
}

bool has_placeholder(std::string_view text) {
  for (std::size_t i = 0; i + 1 < text.size(); ++i) {
    const char next = text[i + 1];
    if (text[i] == '%' && is_one_of(next, "snj(")) return true;
    if (text[i] == '$' && (is_letter(next) || is_one_of(next, "{("))) return true;
  }
  return text.find("_PARAM_") != kNone;
}

FileKey file_key(std::string_view normalised) { return stable_hash(normalised); }

std::string encode_file_key(FileKey key) {
  std::string text(kFileKeyLength, ' ');
  for (auto digit = text.rbegin(); digit != text.rend(); ++digit, key >>= kKeyDigitBits) {
    *digit = kKeyDigits[key % kKeyDigits.size()];
  }
  return text;
}

std::optional<std::vector<FileKey>> decode_file_keys(std::string_view text) {
  std::vector<FileKey> keys;
  while (!text.empty()) {
    const std::string_view digits = text.substr(0, kFileKeyLength);
    FileKey key = 0;
    for (const char digit : digits) key = (key << kKeyDigitBits) | kKeyDigits.find(digit);
    if (encode_file_key(key) != digits) return std::nullopt;
    keys.push_back(key);
    text.remove_prefix(digits.size());
  }
  return keys;
}

}  // namespace iogate

#include "tools/submit/description.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/tags/values.hpp"
#include "common/util/error.hpp"
#include "common/util/lookalikes.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {

using Kind = jdl::Value::Kind;

[[noreturn]] void refuse(std::string_view name, const jdl::Value& value, std::string_view allowed) {
  throw Error("{}={} is not valid: it must be {}", name, jdl::shown(value.source), allowed);
}

/// A bare value has unpaired quotes if it starts with one, and lacks its semicolon if it spans
/// lines.
bool is_text(const jdl::Value& value) {
  if (value.kind == Kind::kString) return value.tail.empty();
  return value.kind == Kind::kBare && !value.text.starts_with('"') &&
         value.text.find('\n') == std::string::npos;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by jdl::kMaxNesting.
bool flatten(const jdl::Value& value, std::vector<std::string>& texts) {
  if (is_text(value) && !value.text.empty()) texts.push_back(value.text);
  for (const jdl::Value& item : value.items) {
    if (!flatten(item, texts)) return false;
  }
  return is_text(value) || (value.kind == Kind::kList && value.tail.empty());
}

/// What a word processor has put in place of a character that JDL or a shell needs; else empty.
// NOLINTNEXTLINE(misc-no-recursion): bounded by jdl::kMaxNesting.
std::string_view typographic_flaw(const jdl::Value& value) {
  if (value.kind == Kind::kBare && find_curly_quote(value.text) != std::string::npos)
    return "curly quotes; write straight ones";
  if (find_special_space(value.text) != std::string::npos)
    return "a no-break space or an invisible character; retype the spaces";
  for (const std::string_view dash : {"\u2013", "\u2014", "\u2212", "\u2011"}) {
    // Between spaces it is punctuation, and before a word it was an option.
    const std::size_t at = (' ' + value.text).find(' ' + std::string(dash));
    if (at != std::string::npos && value.text.size() > at + dash.size() &&
        value.text[at + dash.size()] != ' ')
      return "a dash; write - or --";
  }
  for (const jdl::Value& item : value.items) {
    if (const std::string_view flaw = typographic_flaw(item); !flaw.empty()) return flaw;
  }
  return "";
}

}  // namespace

Description::Description(std::vector<jdl::Attribute> attributes)
    : attributes_(std::move(attributes)) {
  for (std::size_t i = 0; i < attributes_.size(); ++i) by_name_[lower(attributes_[i].name)] = {i};
}

const jdl::Value* Description::find(std::string_view name) {
  const auto found = by_name_.find(lower(name));
  if (found == by_name_.end()) return nullptr;
  found->second.used = true;
  return &attributes_[found->second.index].value;
}

std::optional<std::string> Description::text(std::string_view name) {
  const jdl::Value* value = find(name);
  if (value == nullptr) return std::nullopt;
  std::vector<std::string> parts;
  if (!flatten(*value, parts)) refuse(name, *value, R"(one string, with \" for a quote inside it)");
  std::string whole = join(parts, " ");
  if (trim(whole).empty()) return std::nullopt;
  return whole;
}

std::vector<std::string> Description::list(std::string_view name) {
  std::vector<std::string> texts;
  const jdl::Value* value = find(name);
  if (value != nullptr && !flatten(*value, texts)) {
    refuse(name, *value, R"(a string or a list, such as {"a", "b"})");
  }
  return texts;
}

std::optional<double> Description::number(std::string_view name) {
  const jdl::Value* value = find(name);
  if (value == nullptr) return std::nullopt;
  const std::optional<double> result = parse_number(trim(value->text));
  if (!result || !is_text(*value)) refuse(name, *value, "a number");
  return result;
}

std::optional<int> Description::count(std::string_view name) {
  const std::optional<double> value = number(name);
  if (!value) return std::nullopt;
  if (*value < 1 || *value > std::numeric_limits<int>::max() || *value != std::floor(*value)) {
    refuse(name, *find(name), "a whole number, 1 or more");
  }
  return static_cast<int>(*value);
}

bool Description::flag(std::string_view name) {
  const jdl::Value* value = find(name);
  if (value == nullptr || iequals(value->text, "no")) return false;
  if (iequals(value->text, "yes")) return true;
  const std::optional<bool> truth = jdl::boolean_of(*value);
  if (!truth) refuse(name, *value, "true or false");
  return *truth;
}

std::vector<std::string> Description::unused() const {
  std::vector<std::string> names;
  for (const auto& [key, entry] : by_name_) {
    if (!entry.used) names.emplace_back(attributes_[entry.index].name);
  }
  return names;
}

std::vector<jdl::Attribute> read_jdl_file(std::string_view text) {
  const auto line_of = [text](std::string_view part) {
    return 1 + std::count(text.data(), part.data(), '\n');
  };
  jdl::Document document = jdl::scan(text);
  for (const jdl::Attribute& attribute : document.attributes) {
    if (attribute.value.kind == Kind::kUnclosed) {
      throw Error("line {}: {} lacks a closing bracket", line_of(attribute.name),
                  printable(attribute.name));
    }
    if (const std::string_view flaw = typographic_flaw(attribute.value); !flaw.empty()) {
      throw Error("line {}: {} has been through a word processor: it has {}",
                  line_of(attribute.name), printable(attribute.name), flaw);
    }
  }
  if (!document.prose.empty()) {
    throw Error("line {}: '{}' is neither Name = value; nor a comment", line_of(document.prose),
                jdl::shown(document.prose));
  }
  return std::move(document.attributes);
}

}  // namespace iogate

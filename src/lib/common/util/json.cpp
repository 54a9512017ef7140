#include "common/util/json.hpp"

#include <jansson.h>

#include "common/util/error.hpp"
#include "common/util/text.hpp"

namespace iogate {
namespace {
json_t* or_null(json_t* value) { return value != nullptr ? value : json_null(); }

int append(const char* bytes, std::size_t size, void* target) {
  static_cast<std::string*>(target)->append(bytes, size);
  return 0;
}
}  // namespace

Json::Json(bool value) : value_(json_boolean(value)) {}
Json::Json(double value) : value_(json_real(value)) {}
Json::Json(std::string_view value)
    : value_(json_stringn(value.empty() ? "" : value.data(), value.size())) {
  if (value_ == nullptr) value_ = json_string(printable(value, value.size()).c_str());
}
Json::Json(const Json& other) : value_(json_incref(other.value_)) {}
Json::~Json() { json_decref(value_); }

Json& Json::operator=(Json other) noexcept {
  std::swap(value_, other.value_);
  return *this;
}

Json Json::adopt(json_t* value) {
  Json result;
  result.value_ = value;
  return result;
}

Json Json::from_integer(long long value) { return adopt(json_integer(value)); }
Json Json::array() { return adopt(json_array()); }

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json result = adopt(json_object());
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

Json Json::parse(std::string_view text) {
  json_error_t error;
  text = without_bom(text);
  json_t* value = json_loadb(text.empty() ? "" : text.data(), text.size(),
                             JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &error);
  if (value == nullptr) throw Error("not JSON: line {}: {}", error.line, printable(error.text));
  return adopt(value);
}

void Json::set(std::string_view key, const Json& value) {
  json_object_set(value_, std::string(key).c_str(), or_null(value.value_));
}

void Json::push(const Json& value) { json_array_append(value_, or_null(value.value_)); }

Json Json::operator[](std::string_view key) const {
  return adopt(json_incref(json_object_get(value_, std::string(key).c_str())));
}

std::vector<Json> Json::items() const {
  std::vector<Json> result;
  for (std::size_t i = 0; i < json_array_size(value_); ++i) {
    result.push_back(adopt(json_incref(json_array_get(value_, i))));
  }
  return result;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  std::vector<std::pair<std::string, Json>> result;
  for (void* at = json_object_iter(value_); at != nullptr; at = json_object_iter_next(value_, at)) {
    result.emplace_back(json_object_iter_key(at), adopt(json_incref(json_object_iter_value(at))));
  }
  return result;
}

bool Json::is_null() const { return value_ == nullptr || json_is_null(value_); }
bool Json::is_true() const { return json_is_true(value_); }
bool Json::is_array() const { return json_is_array(value_); }

std::optional<double> Json::number() const {
  if (!json_is_number(value_)) return std::nullopt;
  return json_number_value(value_);
}

std::optional<std::string> Json::text() const {
  if (!json_is_string(value_)) return std::nullopt;
  return std::string(json_string_value(value_), json_string_length(value_));
}

std::string Json::dump(int indent) const {
  std::string result;
  json_dump_callback(or_null(value_), append, &result,
                     JSON_ENCODE_ANY | JSON_REAL_PRECISION(14) | JSON_INDENT(indent));
  return result;
}

Json parse_versioned(std::string_view text, int newest) {
  Json document = Json::parse(text);
  const double version = document["version"].number().value_or(0);
  if (version < 1 || version > newest) {
    throw Error("format version {} is not supported; this release reads up to {}", version, newest);
  }
  return document;
}

}  // namespace iogate

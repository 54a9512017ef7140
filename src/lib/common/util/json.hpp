#pragma once

#include <concepts>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct json_t;

namespace iogate {

/// A shared handle to a jansson value. Looking up what is absent gives null.
class Json {
 public:
  Json() = default;
  // NOLINTBEGIN(google-explicit-constructor): values convert, so that documents read as literals.
  Json(bool value);
  /// NaN and infinities become null.
  Json(double value);
  template <std::integral Integer>
  Json(Integer value) : Json(from_integer(static_cast<long long>(value))) {}
  /// Text that is not UTF-8 is made printable.
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  template <typename Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename Value>
  Json(const std::vector<Value>& values) : Json(array()) {
    for (const Value& value : values) push(value);
  }
  // NOLINTEND(google-explicit-constructor)
  Json(const Json& other);
  Json& operator=(Json other) noexcept;
  ~Json();

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json array();
  /// Throws Error with the line and the cause.
  static Json parse(std::string_view text);

  void set(std::string_view key, const Json& value);
  void push(const Json& value);

  Json operator[](std::string_view key) const;
  /// The elements of an array; none for any other value.
  std::vector<Json> items() const;
  /// The members of an object; none for any other value.
  std::vector<std::pair<std::string, Json>> members() const;

  bool is_null() const;
  bool is_true() const;
  bool is_array() const;
  std::optional<double> number() const;
  std::optional<std::string> text() const;
  /// 0 unless the value is a number from 0 to the type's largest.
  template <std::integral Integer>
  Integer count() const {
    const double value = number().value_or(0);
    const auto most = static_cast<double>(std::numeric_limits<Integer>::max());
    return value > 0 && value < most ? static_cast<Integer>(value) : 0;
  }

  std::string dump(int indent = 0) const;

 private:
  static Json adopt(json_t* value);
  static Json from_integer(long long value);

  json_t* value_ = nullptr;
};

/// Parses a stored file. Throws Error unless its "version" is from 1 to `newest`.
Json parse_versioned(std::string_view text, int newest);

}  // namespace iogate

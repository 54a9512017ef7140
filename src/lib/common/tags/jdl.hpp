#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace iogate::jdl {

inline constexpr std::size_t kMaxBytes = std::size_t{4} << 20;
inline constexpr int kMaxNesting = 32;
inline constexpr int kMaxUnclosed = 8;

struct Attribute;

/// A value as it was written. Expressions are not evaluated. Views point into the scanned text.
struct Value {
  enum class Kind {
    kString,
    /// Unquoted text: a number, a word, an expression, or one of these followed by prose.
    kBare,
    kList,
    kAd,
    /// A list or ad that never ends.
    kUnclosed,
  };

  Kind kind = Kind::kBare;
  /// A string's content, or the whole of a bare value.
  std::string text;
  /// The value as written, with its tail.
  std::string_view source;
  /// What follows a string, list or ad before the next attribute or semicolon.
  std::string_view tail;
  std::vector<Value> items;
  std::vector<Attribute> members;
};

struct Attribute {
  std::string_view name;
  Value value;
};

struct Document {
  std::vector<Attribute> attributes;
  /// The first text that is no attribute, comment or JDL punctuation. Empty if there is none.
  std::string_view prose;
};

/// Finds the attributes of a JDL file, or those among the prose of a job comment, in linear time.
/// Throws Error only for binary data and past the limits above.
Document scan(std::string_view text);

/// The checks of size and encoding with which scan() begins.
void check_text(std::string_view text);

/// The name that stands before the equals sign at `equals`. It may be empty.
std::string_view name_before(std::string_view text, std::size_t equals);

/// A string value that was not scanned. It points into `text`.
Value string_value(std::string_view text);

/// Users' text fit for a message: short, printable, and cut before whatever may be a credential.
std::string shown(std::string_view text);

}  // namespace iogate::jdl

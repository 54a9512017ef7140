#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/tags/jdl.hpp"

namespace iogate {

/// The attributes of one job. It remembers which were asked for, so that the rest can be named.
/// Getters ignore case, take the last of a repeated name, and throw Error for the wrong type.
class Description {
 public:
  explicit Description(std::vector<jdl::Attribute> attributes);

  const std::vector<jdl::Attribute>& attributes() const { return attributes_; }
  const jdl::Value* find(std::string_view name);
  /// Empty if absent or blank. A list is joined with blanks.
  std::optional<std::string> text(std::string_view name);
  /// A single value counts as a list of one.
  std::vector<std::string> list(std::string_view name);
  std::optional<double> number(std::string_view name);
  /// A whole number, 1 or more.
  std::optional<int> count(std::string_view name);
  bool flag(std::string_view name);

  /// The names that no getter has asked for, as written.
  std::vector<std::string> unused() const;

 private:
  struct Entry {
    std::size_t index = 0;
    bool used = false;
  };

  std::vector<jdl::Attribute> attributes_;
  std::map<std::string, Entry> by_name_;
};

/// The attributes of a JDL file. Unlike a comment, it may hold nothing else: prose or an open
/// bracket throws Error with its line.
std::vector<jdl::Attribute> read_jdl_file(std::string_view text);

}  // namespace iogate

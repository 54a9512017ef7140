#pragma once

// The part of SQLite that the record needs, with its failures as exceptions.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "common/util/error.hpp"
#include "common/util/time.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace iogate::sql {

/// The file is no database that this release can use, and trying again will not help.
class Unusable : public Error {
 public:
  using Error::Error;
};

/// One row of a result. Each getter takes the next column.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  std::optional<double> number_or_null();
  double number() { return number_or_null().value_or(0); }
  template <typename Integer = std::int64_t>
  Integer integer() {
    return static_cast<Integer>(number());
  }
  std::string text();

 private:
  sqlite3_stmt* statement_;
  int column_ = 0;
};

/// A parameter of a statement.
struct Value {
  // NOLINTBEGIN(google-explicit-constructor): parameters read as a plain list.
  Value(std::string_view value) : text(value) {}
  Value(const std::string& value) : text(value) {}
  Value(const char* value) : text(value) {}
  template <typename Number>
  requires std::is_arithmetic_v<Number> Value(Number value) : number(static_cast<double>(value)) {}
  template <typename Inner>
  Value(const std::optional<Inner>& value) {
    if (value) *this = *value;
  }
  // NOLINTEND(google-explicit-constructor)

  std::optional<double> number;
  std::optional<std::string_view> text;
};

class Database {
 public:
  enum class Access { kRead, kWrite };

  Database(const std::string& path, Access access);

  /// Runs several statements that have no parameters.
  void script(const char* sql);
  /// `sql` must be a literal, since its compiled form is kept under its address.
  void run(const char* sql, std::initializer_list<Value> parameters = {},
           const std::function<void(Row)>& on_row = nullptr);
  /// The first column of the last row. Empty if that is null, or there is none.
  std::optional<double> number(const char* sql, std::initializer_list<Value> parameters = {});
  /// All that `work` writes is kept, or nothing is. All that it reads is of one moment.
  void transaction(const std::function<void()>& work);
  /// Statements fail once this time has passed.
  void give_up_after(Seconds limit);
  /// Whether the file has been removed or replaced since it was opened.
  bool has_moved() const;

 private:
  void check(int result) const;

  std::string path_;
  /// On the heap, since SQLite keeps its address.
  std::unique_ptr<Time> deadline_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  /// After `connection_`, so that they go first.
  std::unordered_map<const char*, std::shared_ptr<sqlite3_stmt>> statements_;
};

}  // namespace iogate::sql

#include "monitor/record/sqlite.hpp"

#include <sqlite3.h>
#include <cmath>

namespace iogate::sql {
namespace {

constexpr int kBusyMilliseconds = 10'000;
constexpr int kInstructionsPerCheck = 10'000;

int bind(sqlite3_stmt* statement, int index, const Value& value) {
  if (value.text)
    return sqlite3_bind_text64(statement, index, value.text->data(), value.text->size(),
                               SQLITE_TRANSIENT, SQLITE_UTF8);
  if (!value.number) return sqlite3_bind_null(statement, index);
  const bool is_whole =
      std::abs(*value.number) < 0x1p62 && std::trunc(*value.number) == *value.number;
  return is_whole ? sqlite3_bind_int64(statement, index, std::llround(*value.number))
                  : sqlite3_bind_double(statement, index, *value.number);
}

}  // namespace

std::optional<double> Row::number_or_null() {
  const int column = column_++;
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(statement_, column);
}

std::string Row::text() {
  const unsigned char* text = sqlite3_column_text(statement_, column_++);
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

Database::Database(const std::string& path, Access access)
    : path_(path), connection_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int flags =
      access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  const int result = sqlite3_open_v2(path.c_str(), &opened, flags, nullptr);
  connection_.reset(opened);
  check(result);
  sqlite3_busy_timeout(opened, kBusyMilliseconds);
  // A reader who may not write in the folder needs the log's two files to be there.
  int persists = 1;
  sqlite3_file_control(opened, "main", SQLITE_FCNTL_PERSIST_WAL, &persists);
}

void Database::check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_DONE) return;
  if (result == SQLITE_INTERRUPT)
    throw Error("the record takes too long to answer that; ask about less");
  const char* cause = sqlite3_errmsg(connection_.get());
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB) throw Unusable("{}: {}", path_, cause);
  throw Error("{}: {}", path_, cause);
}

void Database::script(const char* sql) {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

void Database::run(const char* sql, std::initializer_list<Value> parameters,
                   const std::function<void(Row)>& on_row) {
  std::shared_ptr<sqlite3_stmt>& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* compiled = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql, -1, &compiled, nullptr));
    kept.reset(compiled, sqlite3_finalize);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(kept.get(), sqlite3_reset);
  int index = 0;
  for (const Value& value : parameters) check(bind(statement.get(), ++index, value));
  int result = sqlite3_step(statement.get());
  for (; result == SQLITE_ROW; result = sqlite3_step(statement.get())) {
    if (on_row) on_row(Row(statement.get()));
  }
  check(result);
}

std::optional<double> Database::number(const char* sql, std::initializer_list<Value> parameters) {
  std::optional<double> found;
  run(sql, parameters, [&found](Row row) { found = row.number_or_null(); });
  return found;
}

void Database::transaction(const std::function<void()>& work) {
  run("BEGIN");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    // After some failures SQLite has rolled back already.
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::give_up_after(Seconds limit) {
  deadline_ = std::make_unique<Time>(steady_now() + limit);
  sqlite3_progress_handler(
      connection_.get(), kInstructionsPerCheck,
      [](void* deadline) { return steady_now() > *static_cast<const Time*>(deadline) ? 1 : 0; },
      deadline_.get());
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

}  // namespace iogate::sql

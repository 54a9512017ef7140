#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace iogate {

/// A subcommand's view of the argument parser. It keeps CLI11, which is slow to compile, in one
/// file. Names without a leading dash are positional. Targets must outlive the parse.
class Command {
 public:
  explicit Command(CLI::App* app) : app_(app) {}

  Command subcommand(const std::string& name, const std::string& summary);
  void flag(const std::string& name, bool& target, const std::string& help);
  /// Value is std::string, int or double, an optional of one, or a vector of strings.
  template <typename Value>
  void option(const std::string& name, Value& target, const std::string& help);
  void required(const std::string& name, std::string& target, const std::string& help);
  /// Takes the words after "--" exactly as they are.
  void trailing(std::vector<std::string>& target, const std::string& help);
  /// The action returns the exit status. An exception prints its message and exits with 1.
  void run(std::function<int()> action);

 private:
  CLI::App* app_;
};

/// Makes iogate exit with status 2.
struct UsageError {
  std::string message;
};

/// One static instance in a subcommand's file adds it to iogate.
struct Subcommand {
  Subcommand(const char* name, const char* summary, void (*define)(Command)) noexcept;
};

}  // namespace iogate

#pragma once

#include <check.h>

#include <exception>
#include <string>

namespace unit {
/// If `data` is not null, the test is skipped unless data_folder() has that folder.
bool add(const char* suite, const TTest* test, const char* data);

/// Public files of other projects, which lie beside the checkout if they are anywhere. It ends in a
/// slash.
std::string data_folder();

/// The message of the exception that `action` throws, or "(no exception)".
template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "(no exception)";
}
}  // namespace unit

/// Defines a test and adds it to the Check suite of that name. CK_RUN_SUITE selects one suite.
#define TEST(suite, name) TEST_OF_DATA(suite, name, nullptr)

#define TEST_OF_DATA(suite, name, data)                                                       \
  static void suite##_##name(int);                                                            \
  static const TTest suite##_##name##_test{#name, suite##_##name, __FILE__, __LINE__};        \
  static const bool suite##_##name##_added = unit::add(#suite, &suite##_##name##_test, data); \
  static void suite##_##name(int)

#define ASSERT_TEXT(actual, expected)                             \
  do {                                                            \
    const std::string actual_text(actual);                        \
    const std::string expected_text(expected);                    \
    ck_assert_str_eq(actual_text.c_str(), expected_text.c_str()); \
  } while (false)

#define ASSERT_CONTAINS(actual, part)                                                  \
  do {                                                                                 \
    const std::string actual_text(actual);                                             \
    const std::string part_text(part);                                                 \
    ck_assert_msg(actual_text.find(part_text) != std::string::npos, "'%s' lacks '%s'", \
                  actual_text.c_str(), part_text.c_str());                             \
  } while (false)

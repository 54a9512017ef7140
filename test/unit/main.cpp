#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "unit.hpp"

namespace {
std::map<std::string, std::vector<const TTest*>>& suites() {
  static std::map<std::string, std::vector<const TTest*>> all;
  return all;
}
}  // namespace

std::string unit::data_folder() {
  const char* source = std::getenv("IOGATE_SOURCE");
  return std::string(source != nullptr ? source : ".") + "/../shared/data/";
}

bool unit::add(const char* suite, const TTest* test, const char* data) {
  if (data != nullptr && access((data_folder() + data).c_str(), R_OK) != 0) {
    std::printf("skipped: %s.%s: there is no %s%s\n", suite, test->name, data_folder().c_str(),
                data);
    // Or each test's process would print it again.
    return std::fflush(stdout) == 0;
  }
  suites()[suite].push_back(test);
  return true;
}

int main() {
  SRunner* runner = srunner_create(nullptr);
  for (const auto& [name, tests] : suites()) {
    Suite* suite = suite_create(name.c_str());
    TCase* cases = tcase_create(name.c_str());
    tcase_set_timeout(cases, 120);
    for (const TTest* test : tests) tcase_add_test(cases, test);
    suite_add_tcase(suite, cases);
    srunner_add_suite(runner, suite);
  }
  srunner_run_all(runner, CK_ENV);
  const bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
  srunner_free(runner);
  return passed ? 0 : 1;
}

// usage: crowd WORKERS FILES PATH_BYTES SECONDS
// A job that is costly to watch. Its workers inherit that many open files, with paths of about that
// length, and each reads from one of them every few seconds.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const auto number = [&](int index) { return std::strtol(argv[index], nullptr, 10); };
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const std::string folder(199, 'x');
  for (long length = 200; length <= number(3); length += 200) {
    mkdir(folder.c_str(), 0755);
    if (chdir(folder.c_str()) != 0) return 1;
  }
  std::vector<int> files;
  for (long n = 0; n < number(2); ++n) {
    files.push_back(open(std::to_string(n).c_str(), O_RDWR | O_CREAT, 0644));
    if (ftruncate(files.back(), 1 << 20) != 0) return 1;
  }
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(number(4));
  for (long worker = 0; worker < number(1); ++worker) {
    const pid_t child = fork();
    if (child < 0) return 1;
    if (child > 0) continue;
    for (char byte = 0; std::chrono::steady_clock::now() < end;) {
      if (read(files[worker % files.size()], &byte, 1) < 0) std::_Exit(1);
      std::this_thread::sleep_for(std::chrono::seconds(2));
    }
    std::_Exit(0);
  }
  while (wait(nullptr) > 0) continue;
}

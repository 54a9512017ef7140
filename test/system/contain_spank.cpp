// A SPANK plugin that stands in for SlurmdParameters=contain_spank, which older releases of Slurm
// lack. Linked against another plugin, it runs that one's hooks for tasks as Slurm then does: each
// in a child that shares only slurmstepd's memory, and exits.

#include <dlfcn.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <vector>

namespace {

struct Call {
  int (*hook)(void*, int, char**);
  void* spank;
  int argc;
  char** argv;
};

int contain(void* hook, void* spank, int argc, char** argv) {
  Call call{reinterpret_cast<decltype(Call::hook)>(hook), spank, argc, argv};
  const auto child = [](void* given) -> int {
    const Call& own = *static_cast<Call*>(given);
    _exit(own.hook(own.spank, own.argc, own.argv));
  };
  std::vector<char> stack(1 << 20);
  const pid_t pid = clone(child, stack.data() + stack.size(), CLONE_VM | SIGCHLD, &call);
  int status = 0;
  return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0 ? 0 : -1;
}

}  // namespace

extern "C" int slurm_spank_task_post_fork(void* spank, int argc, char** argv) {
  return contain(dlsym(RTLD_NEXT, "slurm_spank_task_post_fork"), spank, argc, argv);
}

extern "C" int slurm_spank_task_exit(void* spank, int argc, char** argv) {
  return contain(dlsym(RTLD_NEXT, "slurm_spank_task_exit"), spank, argc, argv);
}

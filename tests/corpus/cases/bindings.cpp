// Libraries that get other functions than the program does, and the loader's locks.
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cfenv>
#include <cstring>
#include <latch>
#include <thread>

#include "tests/corpus/cases/harness.h"

extern "C" [[gnu::weak]] int weak_pidfd_spawnp() asm("pidfd_spawnp");

namespace corpus {
namespace {

/// It allocates and locks, and returns how many of those calls went to the functions of libraries/own_runtime.c.
using UseRuntime = int (*)();

UseRuntime user_in(void* library) {
  expect(library != nullptr);
  return reinterpret_cast<UseRuntime>(dlsym(library, "corpus_allocate_and_lock"));
}

void use_plugin(const char* name, int mode, int own_calls) {
  // With a thread, a lock really is taken.
  on_threads(1, [&] {
    const UseRuntime use = user_in(dlopen(beside_program(name).c_str(), mode));
    await_profiler();  // Until here, a lazy plugin has bound nothing.
    do burn(5), expect(use() == own_calls);
    while (keep_going());
  });
}

CORPUS_CASE(deep_plugin_has_its_own_allocator) { use_plugin("libcorpus_own_runtime.so", RTLD_LAZY | RTLD_DEEPBIND, 3); }
CORPUS_CASE(deep_plugin_binds_at_once) { use_plugin("libcorpus_own_runtime.so", RTLD_NOW | RTLD_DEEPBIND, 3); }
CORPUS_CASE(plugins_allocator_is_overruled, .allocates = true) { use_plugin("libcorpus_own_runtime.so", RTLD_LAZY, 0); }
CORPUS_CASE(deep_plugin_links_an_allocator, .allocates = true) {
  use_plugin("libcorpus_linked_runtime.so", RTLD_LAZY | RTLD_DEEPBIND, 3);
}

void use_namespaces(int count, const char* name, int own_calls) {
  std::vector<UseRuntime> users;
  while (std::ssize(users) < count)
    users.push_back(user_in(dlmopen(LM_ID_NEWLM, beside_program(name).c_str(), RTLD_LAZY)));
  await_profiler();
  do {
    for (const UseRuntime use : users) burn(5), expect(use() == own_calls);
  } while (keep_going());
}

CORPUS_CASE(namespace_has_its_own_libc, .allocates = true) { use_namespaces(1, "libcorpus_runtime_user.so", 0); }
CORPUS_CASE(namespace_has_its_own_allocator, .allocates = true) { use_namespaces(1, "libcorpus_linked_runtime.so", 3); }
CORPUS_CASE(more_namespaces_than_hooks, .allocates = true) { use_namespaces(6, "libcorpus_runtime_user.so", 0); }

CORPUS_CASE(namespaces_come_and_go) {
  while (keep_going()) {
    void* library = dlmopen(LM_ID_NEWLM, beside_program("libcorpus_linked_runtime.so").c_str(), RTLD_LAZY);
    expect(user_in(library)() == 3 && dlclose(library) == 0);
    burn(100);
  }
}

/// Runs `body` while another thread is inside `dl_iterate_phdr`, and after a library was loaded.
void while_modules_are_listed(const Body& body) {
  struct Latches {
    std::latch inside{1};
    std::latch done{1};
  } latches;
  const auto stay_inside = [](dl_phdr_info*, std::size_t, void* shared) {
    static_cast<Latches*>(shared)->inside.count_down();
    static_cast<Latches*>(shared)->done.wait();
    return 1;
  };
  await_profiler();
  expect(dlopen(beside_program("libcorpus_runtime_user.so").c_str(), RTLD_NOW) != nullptr);
  const std::jthread lister([&] { dl_iterate_phdr(stay_inside, &latches); });
  latches.inside.wait();
  body();
  latches.done.count_down();
}

void look_up() { expect(dlsym(RTLD_DEFAULT, "getpid") != nullptr); }

CORPUS_CASE(dlsym_while_modules_are_listed) { while_modules_are_listed(look_up), burn_to_the_end(); }

CORPUS_CASE(dlsym_after_a_fork_while_modules_are_listed) {
  while_modules_are_listed([] { expect(status_of(in_child(look_up)) == 0); });
  burn_to_the_end();
}

CORPUS_CASE(sandbox_after_a_fork_while_modules_are_listed) {
  const auto confine = [] { expect(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0, 0, 0) == 0), syscall(SYS_exit, 0); };
  while_modules_are_listed([&] { expect(status_of(in_child(confine)) == 0); });
  burn_to_the_end();
}

CORPUS_CASE(dlsym_knows_its_caller_and_its_error) {
  while (keep_going()) {
    expect(dlsym(RTLD_NEXT, "corpus_missing") == nullptr && strstr(dlerror(), "corpus_missing") != nullptr);
    expect(dlsym(RTLD_NEXT, "getpid") != nullptr && dlerror() == nullptr);
    burn(10);
  }
}

CORPUS_CASE(probes_for_a_newer_function) {
  const bool exists = strverscmp(gnu_get_libc_version(), "2.39") >= 0;
  expect((dlsym(RTLD_DEFAULT, "pidfd_spawn") != nullptr) == exists && (exists || weak_pidfd_spawnp == nullptr));
  burn_to_the_end();
}

CORPUS_CASE(allocates_with_every_float_trap_on, .allocates = true) {
  while (keep_going()) {
    feclearexcept(FE_ALL_EXCEPT);
    const int traps = feenableexcept(FE_ALL_EXCEPT) == 0 ? FE_ALL_EXCEPT : 0;  // Most Arm CPUs have none.
    corpus_allocate();
    expect(fedisableexcept(FE_ALL_EXCEPT) == traps && fetestexcept(FE_ALL_EXCEPT) == 0);
    burn(10);
  }
}

}  // namespace
}  // namespace corpus

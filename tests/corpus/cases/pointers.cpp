// Programs that keep, compare and protect the addresses of functions that have hooks. Built in several ways.
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

constexpr std::size_t kPage = 4096;

struct Functions {
  decltype(&malloc) allocate = malloc;
  decltype(&free) release = free;
  decltype(&fork) split = fork;
  decltype(&sigprocmask) mask = sigprocmask;
  decltype(&pthread_mutex_lock) lock = pthread_mutex_lock;

  bool operator==(const Functions&) const = default;
};

[[gnu::noipa]] Functions addresses_now() { return {malloc, free, fork, sigprocmask, pthread_mutex_lock}; }

struct alignas(kPage) Table {
  Functions functions;
} table;

/// Calls some of them by name, so that their slots serve both uses.
void work_and_call() {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  burn(5);
  corpus_allocate();
  expect(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
  expect(sigprocmask(SIG_BLOCK, nullptr, nullptr) == 0);
}

CORPUS_CASE(compares_stored_pointers, .allocates = true) {
  const Functions stored = addresses_now();
  do {
    work_and_call();
    expect(stored == addresses_now() && stored == table.functions);
    expect(reinterpret_cast<void*>(stored.release) == dlsym(RTLD_DEFAULT, "free"));
  } while (keep_going());
}

CORPUS_CASE(table_is_read_only, .allocates = true) {
  expect(mprotect(&table, sizeof table, PROT_READ) == 0);
  const volatile Functions& functions = table.functions;
  while (keep_going()) work_and_call(), functions.release(functions.allocate(64));
}

std::string permissions_at(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  char dash = 0;
  for (std::string permissions, rest; getline(maps >> std::hex >> start >> dash >> end >> permissions, rest);) {
    if (address >= start && address < end) return permissions;
  }
  return {};
}

/// As a library that patches the GOT itself may leave it.
void protect_own_got(int protection, const std::string& permissions) {
  static std::uintptr_t start;
  static std::uintptr_t end;
  const auto find_in_program = [](dl_phdr_info* module, std::size_t, void*) {
    for (const Elf64_Phdr* it = module->dlpi_phdr; it != module->dlpi_phdr + module->dlpi_phnum; ++it) {
      if (it->p_type != PT_GNU_RELRO) continue;
      start = (module->dlpi_addr + it->p_vaddr) / kPage * kPage;
      end = (module->dlpi_addr + it->p_vaddr + it->p_memsz) / kPage * kPage;
    }
    return 1;
  };
  dl_iterate_phdr(find_in_program, nullptr);
  expect(start < end && mprotect(reinterpret_cast<void*>(start), end - start, protection) == 0);
  while (keep_going()) work_and_call();
  for (std::uintptr_t page = start; page < end; page += kPage) expect(permissions_at(page) == permissions);
  expect(permissions_at(reinterpret_cast<std::uintptr_t>(work_and_call)) == "r-xp");
}

CORPUS_CASE(got_is_writable, .allocates = true) { protect_own_got(PROT_READ | PROT_WRITE, "rw-p"); }
CORPUS_CASE(got_is_executable, .allocates = true) { protect_own_got(PROT_READ | PROT_EXEC, "r-xp"); }

}  // namespace
}  // namespace corpus

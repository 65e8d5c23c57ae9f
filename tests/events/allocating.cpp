// Ways of getting memory.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <cstring>
#include <new>
#include <thread>
#include <vector>

#include "tests/events/known_split.h"

namespace {

constexpr std::size_t kSmall = 1024;
constexpr std::size_t kLarge = 256 * kSmall;
constexpr std::align_val_t kAligned{256};

void* kept(void* block) { return keep(block), block; }

}  // namespace

NAMED void small_blocks() {
  for (std::size_t i = 0; i < kLarge / kSmall; ++i) free(kept(malloc(kSmall)));
}
NAMED void large_blocks() { free(kept(malloc(kLarge))); }

NAMED void by_calloc() { free(kept(calloc(4, kSmall))); }
NAMED void by_realloc() { free(kept(realloc(kept(nullptr), 4 * kSmall))); }
NAMED void by_aligned_alloc() { free(kept(aligned_alloc(256, 4 * kSmall))); }
NAMED void by_memalign() { free(kept(memalign(256, 4 * kSmall))); }
NAMED void by_posix_memalign() {
  void* block = nullptr;
  if (posix_memalign(&block, 256, 4 * kSmall) == 0) free(block);
}
NAMED void by_new() { operator delete(kept(operator new(4 * kSmall))); }
NAMED void by_new_array() { operator delete[](kept(operator new[](4 * kSmall))); }
NAMED void by_nothrow_new() { operator delete(kept(operator new(4 * kSmall, std::nothrow)), std::nothrow); }
NAMED void by_aligned_new() { operator delete(kept(operator new(4 * kSmall, kAligned)), kAligned); }
NAMED void by_mmap() {
  munmap(kept(mmap(nullptr, 4 * kSmall, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), 4 * kSmall);
}

NAMED void* for_resizing() { return kept(malloc(4 * kSmall)); }
NAMED void* leaks() { return kept(malloc(kSmall)); }
NAMED void* for_another_thread() { return kept(malloc(kLarge)); }

NAMED void touches_pages(std::size_t pages) {
  auto* memory =
      static_cast<volatile char*>(mmap(nullptr, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (std::size_t page = 0; page < pages; ++page) memory[page * 4096] = 1;
  munmap(const_cast<char*>(memory), pages * 4096);
}

namespace {

void* from_before = malloc(100 * kLarge);

void equal_bytes(double rounds) {
  for (int i = 0; i < rounds; ++i) small_blocks(), large_blocks();
  tell("small_blocks", rounds * kLarge);
  tell("large_blocks", rounds * kLarge);
}

void every_form(double rounds) {
#define FORM(name) std::pair<const char*, void (*)()>(#name, name)
  for (const auto& [name, form] :
       {FORM(by_calloc), FORM(by_realloc), FORM(by_aligned_alloc), FORM(by_memalign), FORM(by_posix_memalign),
        FORM(by_new), FORM(by_new_array), FORM(by_nothrow_new), FORM(by_aligned_new), FORM(by_mmap)}) {
    for (int i = 0; i < rounds; ++i) form();
    tell(name, rounds * 4 * kSmall);
  }
  for (int i = 0; i < rounds; ++i) leaks();
  // Nothing is allocated afterwards at these blocks' addresses.
  std::vector<void*> blocks(static_cast<std::size_t>(rounds));
  for (void*& block : blocks) block = for_resizing();
  for (void*& block : blocks) block = realloc(block, 9 * kSmall);
  for (void* block : blocks) free(block);
  tell("for_resizing", rounds * 4 * kSmall);
}

/// One byte in five hundred is never freed. A good part of the rest is freed by another thread.
void slow_leak(double rounds) {
  free(from_before);
  std::vector<void*> handed;
  for (int i = 0; i < rounds; ++i) {
    leaks();
    small_blocks();
    by_new();
    by_mmap();
    handed.push_back(for_another_thread());
    if (handed.size() < 100 && i + 1 < rounds) continue;
    std::thread([&] {
      for (void* block : handed) free(block);
    }).join();
    handed.clear();
  }
  tell("leaks", rounds * kSmall);
}

/// Calls that allocate while glibc holds a lock, or that look at who called them.
void inside_libc(double rounds) {
  int wrong = 0;
  std::thread([&] {
    for (int i = 0; i < rounds; ++i) {
      pthread_attr_t attributes;
      wrong += pthread_getattr_np(pthread_self(), &attributes) != 0 || pthread_attr_destroy(&attributes) != 0;
      wrong += dlsym(RTLD_DEFAULT, "no_such_symbol") != nullptr || dlerror() == nullptr;
      wrong += dlsym(RTLD_NEXT, "fork") != dlsym(RTLD_DEFAULT, "fork");
    }
  }).join();
  tell("wrong", wrong);
}

void use_plugin(void* plugin, double rounds) {
  auto* allocate = reinterpret_cast<void (*)(std::size_t)>(dlsym(plugin, "plugin_allocates"));
  for (int i = 0; i < rounds; ++i) allocate(kLarge);
  tell("plugin_allocates", rounds * kLarge);
}

void in_plugin(double rounds) { use_plugin(dlopen("liballocating_plugin.so", RTLD_LAZY), rounds); }
void in_namespace(double rounds) { use_plugin(dlmopen(LM_ID_NEWLM, "liballocating_plugin.so", RTLD_LAZY), rounds); }

/// The second one is where the first was.
void in_reloaded_plugin(double rounds) {
  void* first = dlopen("liballocating_plugin.so", RTLD_LAZY);
  keep(dlsym(first, "plugin_allocates"));
  dlclose(first);
  in_plugin(rounds);
}

void faults(double rounds) {
  const auto so_far = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_minflt + usage.ru_majflt);
  };
  const double before = so_far();
  for (int i = 0; i < rounds; ++i) touches_pages(200);
  tell("touches_pages", so_far() - before);
  tell("faults", so_far());
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"equal_bytes", equal_bytes},
                   {"every_form", every_form},
                   {"slow_leak", slow_leak},
                   {"inside_libc", inside_libc},
                   {"in_plugin", in_plugin},
                   {"in_namespace", in_namespace},
                   {"in_reloaded_plugin", in_reloaded_plugin},
                   {"faults", faults}});
}

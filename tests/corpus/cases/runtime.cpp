// The loader, the unwinder, the allocator, and code that no table describes.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <cfenv>
#include <csetjmp>
#include <cstring>
#include <stdexcept>

#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

using Callback = void (*)();

/// Works below a function of the library, and returns where that function was.
void* work_through(const char* name, int bursts) {
  void* library = dlopen(beside_program(name).c_str(), RTLD_NOW);
  expect(library != nullptr);
  void* entry = dlsym(library, "call_back");
  for (; bursts > 0; --bursts) reinterpret_cast<void (*)(Callback)>(entry)(burn);
  expect(dlclose(library) == 0);
  return entry;
}

CORPUS_CASE(libraries_come_and_go) {
  on_threads(3, [] {
    while (keep_going()) work_through("libcorpus_small_frame.so", 1), work_through("libcorpus_large_frame.so", 1);
  });
}

// The two have the same code addresses and other frame sizes, so a rule kept from one misreads the other's stack.
CORPUS_CASE(library_at_a_closed_ones_address) {
  bool same_address = false;
  while (keep_going()) {
    same_address |= work_through("libcorpus_small_frame.so", 60) == work_through("libcorpus_large_frame.so", 60);
  }
  expect(same_address);
}

CORPUS_CASE(library_opens_sibling_by_origin) {
  void* library = dlopen(beside_program("libcorpus_opener.so").c_str(), RTLD_LAZY);
  expect(library != nullptr);
  const auto through_sibling = reinterpret_cast<bool (*)(Callback)>(dlsym(library, "call_back_through_sibling"));
  while (keep_going()) expect(through_sibling(burn));
}

CORPUS_CASE(library_in_its_own_namespace) {
  void* library = dlmopen(LM_ID_NEWLM, beside_program("libcorpus_small_frame.so").c_str(), RTLD_NOW);
  expect(library != nullptr);
  while (keep_going()) reinterpret_cast<void (*)(Callback)>(dlsym(library, "call_back"))(burn);
}

CORPUS_CASE(loader_error_is_kept) {
  while (keep_going()) {
    expect(dlerror() == nullptr && dlopen("libcorpus_missing.so", RTLD_NOW) == nullptr);
    burn(10);
    const char* error = dlerror();
    expect(error != nullptr && strstr(error, "libcorpus_missing.so") != nullptr);
  }
}

CORPUS_CASE(loader_lock_is_held) {
  on_threads(2, [] {
    while (keep_going()) dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return burn(), 0; }, nullptr);
  });
}

struct BurnsOnUnwind {
  ~BurnsOnUnwind() { burn(); }
};

[[gnu::noipa]] void call_at_depth(int depth, Callback leaf) {
  depth == 0 ? leaf() : call_at_depth(depth - 1, leaf);
  asm volatile("");  // No tail call.
}

CORPUS_CASE(exceptions) {
  on_threads(2, [] {
    while (keep_going()) {
      try {
        const BurnsOnUnwind cleanup;
        call_at_depth(40, [] { throw std::range_error("thrown"); });
        expect(false);
      } catch (const std::range_error& error) {
        expect(std::string_view(error.what()) == "thrown");
      }
    }
  });
}

CORPUS_CASE(own_backtraces) {
  while (keep_going()) {
    call_at_depth(30, [] {
      std::array<void*, 64> frames{};
      for (int i = 0; i < 5; ++i) expect(backtrace(frames.data(), frames.size()) > 30);
      burn();
    });
  }
}

CORPUS_CASE(deep_recursion) { call_at_depth(50'000, burn_to_the_end); }

CORPUS_CASE(long_jumps) {
  static std::jmp_buf landing;
  setjmp(landing);                                                                 // NOLINT(cert-err52-cpp)
  if (keep_going()) call_at_depth(100, [] { burn(), std::longjmp(landing, 1); });  // NOLINT(cert-err52-cpp)
}

CORPUS_CASE(allocations, .allocates = true) {
  on_threads(3, [] {
    std::array<std::string, 61> blocks;
    for (std::size_t turn = 0; keep_going(); burn()) {
      for (int i = 0; i < 200; ++i, ++turn) {
        std::string& block = blocks[turn % blocks.size()];
        expect(block.empty() || block.back() == static_cast<char>(block.size()));
        const std::size_t size = turn % 499 == 0 ? 300'000 : 20 + turn * 37 % 2000;
        std::string(size, static_cast<char>(size)).swap(block);
      }
    }
  });
  corpus_allocate();
}

CORPUS_CASE(generated_code_with_a_wild_frame_pointer) {
#ifdef __x86_64__
  // push rbp; mov rbp, rsi; call rdi; pop rbp; ret
  constexpr std::array<unsigned char, 8> kCode{0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};
#else
  // stp x29, x30, [sp, #-16]!; mov x29, x1; blr x0; ldp x29, x30, [sp], #16; ret
  constexpr auto kCode = std::bit_cast<std::array<unsigned char, 20> >(
      std::array<std::uint32_t, 5>{0xa9bf7bfd, 0xaa0103fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0});
#endif
  std::array<const void*, 2> loop{loop.data(), &kCode};
  const std::array<const void*, 5> wild{nullptr, guarded_memory(8) - 8, loop.data(), &kCode[1], MAP_FAILED};
  for (std::size_t turn = 0; keep_going(); ++turn) {
    void* page = mmap(nullptr, kCode.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, kCode.data(), kCode.size());
    __builtin___clear_cache(static_cast<char*>(page), static_cast<char*>(page) + kCode.size());
    expect(mprotect(page, kCode.size(), turn % 2 == 0 ? PROT_EXEC : PROT_EXEC | PROT_READ) == 0);
    reinterpret_cast<void (*)(Callback, const void*)>(page)(burn, wild[turn % wild.size()]);
    munmap(page, kCode.size());
  }
}

CORPUS_CASE(errno_and_floating_point_state) {
  fesetround(FE_UPWARD);
  feenableexcept(FE_DIVBYZERO | FE_INVALID);
  for (int turn = 1; keep_going(); ++turn) {
    feclearexcept(FE_ALL_EXCEPT);
    errno = turn;
    double kept = turn;
#ifdef __x86_64__
    for (int i = 0; i < 50'000; ++i) asm volatile("" : "+x"(kept));
#else
    for (int i = 0; i < 50'000; ++i) asm volatile("" : "+w"(kept));
#endif
    burn();
    expect(errno == turn && kept == turn && fegetround() == FE_UPWARD && fetestexcept(FE_ALL_EXCEPT) == 0);
  }
}

}  // namespace
}  // namespace corpus

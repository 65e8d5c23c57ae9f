// paths MODE SECONDS: runs code whose branches are known, for that much time on a CPU. It prints its pid first.
#include <unistd.h>
#include <x86intrin.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

// Each target of a branch has a symbol. A turn takes its way from the next entry of a table of 256.
asm(R"(
  .macro place name
  .size \name, 1f - \name
  .type \name, @function
  .globl \name
  \name:
  .endm
  .text
  place path_turn
    movzbl %sil, %eax
    movzbl (%rdi,%rax), %eax
    test $1, %al
    jnz path_detour
    lea path_left(%rip), %rcx
    lea path_right(%rip), %rdx
    test $2, %al
    cmovnz %rdx, %rcx
    call *%rcx
1:place path_back
    dec %rsi
    jnz path_turn
    ret
1:place path_detour
    jmp path_back
1:place path_left
    ret
1:place path_right
    ret
1:
)");
extern "C" void path_turn(const std::uint8_t* ways, std::uint64_t turns);

namespace {

volatile std::uint64_t sink;

std::uint32_t next_random() {
  static std::uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<std::uint32_t>(state >> 33U);
}

/// Prints where the branches of 256 turns go.
std::array<std::uint8_t, 256> choose_ways() {
  std::array<std::uint8_t, 256> ways{};
  for (std::size_t turn = ways.size(); turn-- > 0;) {
    ways[turn] = next_random() % 4;
    std::printf("%s path_back path_turn ", ways[turn] % 2 != 0 ? "path_detour"
                                           : ways[turn] == 0   ? "path_left"
                                                               : "path_right");
  }
  std::printf("\n");
  return ways;
}

/// Nearly all samples land in this, which is no more than a few instructions.
[[gnu::noinline]] void stall() {
  _mm_pause();
  _mm_pause();
  _mm_pause();
}

template <int Turns>
[[gnu::noinline]] void count_up() {
  for (int turn = 0; turn < Turns; ++turn) sink = sink + 1;
}

[[gnu::noinline]] void square() { sink = 4; }
[[gnu::noinline]] void circle() { sink = 0; }
void (*volatile shapes[])() = {square, square, circle, square};  // NOLINT(modernize-avoid-c-arrays)

[[gnu::noinline]] void every_fourth(void (*rare)(), bool at_random) {
  for (std::uint32_t turn = 0; turn < 1'000'000; ++turn) {
    const std::uint32_t number = turn + next_random() * static_cast<std::uint32_t>(at_random);
    if (number % 4 == 0) {  // The rare branch.
      rare();
      sink = 1;
    }
    shapes[number % 4]();  // The indirect call.
  }
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// A trace of this takes ten times as many steps as one of the next, which runs for as long.
[[gnu::noinline]] void long_stretches() {
  for (int turn = 0; turn < 1'000'000; ++turn) asm volatile(".rept 60; imul %%eax, %%eax; .endr" : : : "eax");
}

[[gnu::noinline]] void short_stretches() {
  for (int turn = 0; turn < 60'000'000; ++turn) asm volatile("imul %%eax, %%eax" : : : "eax");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string_view mode = argv[1];
  std::printf("%d\n", getpid());
  const auto ways = choose_ways();
  std::fflush(stdout);
  while (cpu_seconds() < std::atof(argv[2])) {
    if (mode == "known") path_turn(ways.data(), 1U << 24U);
    if (mode == "stalls" || mode == "random") every_fourth(stall, mode == "random");
    if (mode == "loops") every_fourth(count_up<12>, false);
    if (mode == "long-loops") every_fourth(count_up<50>, false);
    if (mode == "halves") long_stretches(), short_stretches();
  }
  std::puts("done");
}

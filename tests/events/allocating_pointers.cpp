// A program that both calls `malloc` and `free` and takes their addresses.
#include <link.h>

#include <span>

#include "tests/events/known_split.h"

namespace {

constexpr std::size_t kBlock = 64 * 1024;
void* (*volatile allocate)(std::size_t);
void (*volatile release)(void*);

/// Of the program's code and its GOT.
double checksum() {
  std::uint32_t sum = 0;
  const auto add_program = [](dl_phdr_info* module, std::size_t, void* total) {
    for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_GNU_RELRO && (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0)) continue;
      for (const std::uint8_t byte :
           std::span(reinterpret_cast<std::uint8_t*>(module->dlpi_addr + segment.p_vaddr), segment.p_filesz)) {
        *static_cast<std::uint32_t*>(total) = *static_cast<std::uint32_t*>(total) * 31 + byte;
      }
    }
    return 1;
  };
  dl_iterate_phdr(add_program, &sum);
  return sum;
}

}  // namespace

NAMED void frees_by_name() {
  void* block = malloc(kBlock);
  keep(block);
  free(block);
}
NAMED void frees_by_pointer() { release(malloc(kBlock)), keep(); }
NAMED void leaks() { keep(malloc(kBlock)); }

namespace {

void mixed(double rounds) {
  for (int i = 0; i < rounds; ++i) frees_by_name(), frees_by_pointer(), leaks();
  for (const char* name : {"frees_by_name", "frees_by_pointer", "leaks"}) tell(name, rounds * kBlock);
}

}  // namespace

int main(int argc, char** argv) {
  allocate = malloc;
  release = free;
  const double at_start = checksum();
  // Runs until the profile's hooks have come and gone.
  const auto watch = [&](double seconds) {
    tell("changed", checksum() != at_start ? 1 : 0);
    for (const double end = seconds_on(CLOCK_MONOTONIC) + seconds;
         checksum() != at_start && seconds_on(CLOCK_MONOTONIC) < end;) {
      frees_by_name(), usleep(10'000);
    }
    tell("restored", checksum() == at_start ? 1 : 0);
  };
  return run_case(argc, argv, {{"mixed", mixed}, {"watch", watch}});
}

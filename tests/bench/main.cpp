// bench [SECTION...]: exits with 1 if a target is missed or a section fails.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <exception>
#include <string_view>
#include <vector>

#include "tests/bench/figure.h"
#include "tests/bench/sections.h"

namespace {

using namespace stacktap::bench;

struct Section {
  std::string_view name;
  void (*measure)();
  bool only_when_named = false;
};

constexpr bool kSlow = true;
constexpr std::array kSections{
    Section{"walk", walk_section},
    Section{"sharing", sharing_section},
    Section{"sample", sample_section},
    Section{"java", java_section},
    Section{"interrupt", interrupt_section},
    Section{"memory", memory_section},
    Section{"size", size_section},
    Section{"attach", attach_section},
    Section{"start", start_section},
    Section{"fork", fork_section},
    Section{"idle-crowd", idle_crowd_section},
    Section{"busy-crowd", busy_crowd_section},
    Section{"thread", thread_section},
    Section{"idle", idle_section},
    Section{"labels", labels_section},
    Section{"alloc", alloc_section},
    Section{"lock", lock_section},
    Section{"wall", wall_section},
    Section{"python-frames", python_frames_section},
    Section{"spans", spans_section},
    Section{"trace", trace_section},
    Section{"outside", outside_section},
    Section{"kernel", kernel_section},
    Section{"stacks", stacks_section},
    Section{"redis", redis_section},
    Section{"python", python_section},
    Section{"xz", xz_section},
    Section{"nginx", nginx_section},
    Section{"report", report_section},
    Section{"import", import_section},
    Section{"merge", merge_section},
    Section{"page", page_section},
    Section{"truth", truth_section, kSlow},
    Section{"resonance", resonance_section, kSlow},
    Section{"make", make_section, kSlow},
    Section{"table", table_section, kSlow},
    Section{"loop", loop_section, kSlow},
    Section{"range", range_section, kSlow},
    Section{"spike", spike_section, kSlow},
    Section{"diff", diff_section, kSlow},
    Section{"false_deadlocks", false_deadlocks_section, kSlow},
    Section{"symbols", symbols_section, kSlow},
    Section{"large_binary", large_binary_section, kSlow},
};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> names(argv + 1, argv + argc);
  for (const std::string_view name : names) {
    if (std::ranges::count(kSections, name, &Section::name) != 0) continue;
    fmt::print(stderr, "bench: there is no section '{}'. Choose from:", name);
    for (const Section& section : kSections) fmt::print(stderr, " {}", section.name);
    fmt::print(stderr, "\n");
    return 2;
  }

  print_heading();
  bool failed = false;
  for (const Section& section : kSections) {
    if (names.empty() ? section.only_when_named : std::ranges::count(names, section.name) == 0) continue;
    try {
      section.measure();
    } catch (const std::exception& error) {
      fmt::print(stderr, "bench: section {} failed: {}\n", section.name, error.what());
      failed = true;
    }
  }
  return failed || targets_missed() > 0 ? 1 : 0;
}

// The events that can be sampled.
#pragma once

#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/arch/native/platform.h"

namespace stacktap {

/// An index into `kEvents`. The counters follow these five.
enum class Event : std::uint8_t { cpu, wall, alloc, lock, trace };
enum class Unit : std::uint8_t { nanoseconds, bytes, count };

struct Counter {
  std::uint32_t type = PERF_TYPE_MAX;
  std::uint64_t config = 0;
  bool in_kernel = false;  ///< It happens only there, so it takes privileges, and no signal may mark it.
};

struct EventInfo {
  std::string_view name;
  std::string_view meaning;
  Unit unit;
  std::uint64_t default_interval;
  std::uint64_t least_interval;
  Counter counter{};

  [[nodiscard]] constexpr bool is_counter() const noexcept { return counter.type != PERF_TYPE_MAX; }
};

constexpr EventInfo software_counter(std::string_view name, std::string_view meaning, std::uint64_t config,
                                     std::uint64_t interval, bool in_kernel = false) {
  return {name, meaning, Unit::count, interval, 1, {PERF_TYPE_SOFTWARE, config, in_kernel}};
}
constexpr EventInfo hardware_counter(std::string_view name, std::string_view meaning, std::uint64_t config,
                                     std::uint64_t interval) {
  return {name, meaning, Unit::count, interval, interval / 100, {PERF_TYPE_HARDWARE, config}};
}

/// The intervals of counters are primes, which no loop's count of events divides.
inline constexpr std::array kEvents{
    EventInfo{"cpu", "time on a CPU, the kernel's included", Unit::nanoseconds, 4'000'000, 50'000},
    EventInfo{"wall", "time of every thread, running or not", Unit::nanoseconds, 10'000'000, 100'000},
    EventInfo{"alloc", "bytes from malloc, new and mmap", Unit::bytes, 524'288, 1},
    EventInfo{"lock", "time blocked on locks and semaphores", Unit::nanoseconds, 1'000'000, 1},
    EventInfo{"trace", "time on a CPU, each sample with the next 32 branches", Unit::nanoseconds, 100'000'000,
              1'000'000},
    software_counter("page-faults", "page faults", PERF_COUNT_SW_PAGE_FAULTS, 97),
    software_counter("minor-faults", "page faults that needed no disk", PERF_COUNT_SW_PAGE_FAULTS_MIN, 97),
    software_counter("major-faults", "page faults that waited for a disk", PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1),
    software_counter("context-switches", "times that a thread left a CPU", PERF_COUNT_SW_CONTEXT_SWITCHES, 13, true),
    software_counter("cpu-migrations", "times that a thread changed CPUs", PERF_COUNT_SW_CPU_MIGRATIONS, 1, true),
    hardware_counter("cycles", "CPU cycles", PERF_COUNT_HW_CPU_CYCLES, 10'000'019),
    hardware_counter("instructions", "instructions", PERF_COUNT_HW_INSTRUCTIONS, 10'000'019),
    hardware_counter("cache-references", "accesses to the last-level cache", PERF_COUNT_HW_CACHE_REFERENCES, 100'003),
    hardware_counter("cache-misses", "misses in the last-level cache", PERF_COUNT_HW_CACHE_MISSES, 100'003),
    hardware_counter("branches", "branch instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 2'000'003),
    hardware_counter("branch-misses", "mispredicted branches", PERF_COUNT_HW_BRANCH_MISSES, 100'003),
};

[[nodiscard]] constexpr std::size_t index_of(Event event) noexcept { return static_cast<std::size_t>(event); }

[[nodiscard]] constexpr const EventInfo& info_of(Event event) noexcept { return kEvents[index_of(event)]; }

/// Whether this architecture has it. `kWhyNotHere` says why not.
[[nodiscard]] constexpr bool exists_here(Event event) noexcept { return kRunsX86Code || event != Event::trace; }
inline constexpr std::string_view kWhyNotHere = "a thread cannot step itself on " STACKTAP_ARCHITECTURE ". Use -e cpu";

/// Whether only code in the target can see it.
[[nodiscard]] constexpr bool needs_agent(Event event) noexcept {
  return event == Event::alloc || event == Event::trace;
}

/// By perf's names, its short ones too. `lock:holders` is recorded as a part of `lock`.
[[nodiscard]] constexpr std::optional<Event> find_event(std::string_view name) noexcept {
  constexpr std::array<std::array<std::string_view, 2>, 6> kAliases{{{"faults", "page-faults"},
                                                                     {"lock:holders", "lock"},
                                                                     {"cs", "context-switches"},
                                                                     {"migrations", "cpu-migrations"},
                                                                     {"cpu-cycles", "cycles"},
                                                                     {"branch-instructions", "branches"}}};
  for (const auto& [alias, meant] : kAliases) name = name == alias ? meant : name;
  const auto* found = std::ranges::find(kEvents, name, &EventInfo::name);
  return found == kEvents.end() ? std::nullopt : std::optional(static_cast<Event>(found - kEvents.begin()));
}

}  // namespace stacktap

// The file through which the driver and a program of the corpus keep step. It is mapped, so it still works after the
// program has closed its descriptors or entered a sandbox.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace corpus {

/// The file's first byte. Programs in other languages use nothing else.
enum class Stage : char {
  hold = 'h',   ///< Set by the driver: wait before the case begins.
  wait = 'w',   ///< Set by the driver: get the case going, but count no work yet.
  ready = 'r',  ///< The program's answer to either.
  go = 'g',
  done = 'd',
};

/// A case ends when `Gate::bursts` gets here. The driver shortens one by starting the count higher.
inline constexpr std::uint32_t kBurstsPerCase = 600;

struct Gate {
  std::atomic<Stage> stage;
  std::atomic<std::uint32_t> bursts;  ///< Of work since `go`, by all threads and processes.
  std::array<char, 248> failure;
};

}  // namespace corpus

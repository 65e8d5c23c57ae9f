// Walks the threads of a running program at many instructions, by stopping and stepping them.
#pragma once

#include <map>
#include <string>

#include "tests/support/process.h"

namespace stacktap::test {

/// How often each stack was seen. A stack is its names from the root on, joined by `;`, after `[truncated];` if it is.
struct Stacks : std::map<std::string, int> {
  /// Of the walks whose stack has `part`, the share in which a match of the regular expression `whole` is found.
  [[nodiscard]] double share(const std::string& whole, const std::string& part = "") const;
  [[nodiscard]] double rooted_share() const { return 1 - share("^\\[truncated"); }
  [[nodiscard]] std::string text() const;
};

struct Walks {
  Stacks stopped;
  Stacks sampled;  ///< The same moments, from what perf would give: a short copy of the stack, and the call chain.
};

/// Runs a program that prints `ready`, and walks it until `wanted` stacks have `part`.
[[nodiscard]] Walks walk_running(const Arguments& command, const std::string& part = "", int wanted = 900);

/// The stacks of its threads, once the first sleeps in the system call `number`.
[[nodiscard]] Stacks walk_sleeping(const Arguments& command, long number);

}  // namespace stacktap::test

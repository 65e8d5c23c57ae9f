// Code for single_step.cpp to step through. Each workload has frames of one kind, and sets the CPU's trap flag so that
// it gets a SIGTRAP after every instruction.
#pragma once

#include <string_view>

namespace stacktap::test {

struct Workload {
  void (*run)();
  std::string_view module;  ///< Part of the name of a module that it must pass through.
};

/// Throws if there is none of that name.
[[nodiscard]] Workload workload_named(std::string_view name);

}  // namespace stacktap::test

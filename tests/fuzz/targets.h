// What scripts/fuzz.sh can fuzz.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/profile.h"

namespace stacktap::fuzz {

struct Target {
  std::string name;
  std::function<void(std::string_view)> run;
  std::vector<std::string> seeds;
  bool names_processes = false;  ///< Its inputs may hold any pid, so it must have a PID namespace to itself.
};

[[nodiscard]] std::vector<Target> file_targets();
[[nodiscard]] std::vector<Target> control_targets();
[[nodiscard]] std::vector<Target> store_targets();

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "not so: %s\n", what);
  std::abort();
}

/// Requires what views take on trust. For a few of the inputs, it also writes an output and saves the profile.
void check_profile(const report::Profile& profile, std::string_view input);

}  // namespace stacktap::fuzz

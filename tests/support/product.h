// The installed product and the target programs, and what their reports say.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/support/process.h"

namespace stacktap::test {

// Copies under /tmp, where every user can read them, whatever the build tree's permissions are. The product is
// this build's, unless the variable STACKTAP_UNDER_TEST names a directory with another's `bin` and `lib`.
[[nodiscard]] std::string helper();
[[nodiscard]] std::string agent();
/// A program or library built from tests/targets.
[[nodiscard]] std::string target(const std::string& name);

inline Outcome stacktap(const Arguments& arguments, const Launch& launch = {}) {
  return run(Arguments{helper()} + arguments, launch);
}

/// The output of `-o json`. Throws if it is not that.
struct JsonReport {
  struct Function {
    std::string module;
    double self = 0;
    double total = 0;
  };

  explicit JsonReport(const std::string& text);

  /// The share of the whole that has `function` on its stack, from 0 to 1.
  [[nodiscard]] double share(const std::string& function) const;

  std::string event;
  std::string unit;
  double samples = 0;
  double total = 0;
  double lost = 0;
  double rooted_share = 0;
  double named_share = 0;
  std::map<std::string, Function> functions;
  std::string notes;  ///< A line each.
};

}  // namespace stacktap::test

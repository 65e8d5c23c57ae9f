// Compares a profile's frames with what llvm-symbolizer says of the same addresses.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "report/model/profile.h"
#include "tests/support/process.h"

namespace stacktap::test {

struct Agreement {
  std::size_t addresses = 0;
  std::size_t with_inlining = 0;
  std::vector<std::string> differences;  ///< One for each address that has any.
};

/// Function, inline chain, file name and line of every location in `module`, whose file is `binary`.
[[nodiscard]] Agreement compare_with_llvm(const report::Profile& profile, report::Index module,
                                          const std::string& binary, const Arguments& llvm_options = {});

}  // namespace stacktap::test

// What the traces say of each conditional branch, and of each indirect call or jump.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "report/analysis/function_names.h"
#include "report/model/profile.h"

namespace stacktap::report {

struct Branch {
  Index location = kNone;
  bool is_conditional = false;
  std::uint64_t runs = 0;
  std::map<Index, std::uint64_t> targets;  ///< How often it was taken to each location.
  Index next = kNone;                      ///< Where it went when it was not taken.
};

/// Those that ran most come first. docs/traces.md says what is counted, and why.
[[nodiscard]] std::vector<Branch> count_branches(const Profile& profile);

/// `taken 25.0% of 812, to line 14; 75.0% on to line 12` or `indirect, of 400: to square 75.0%, circle 25.0%`.
/// Printable.
[[nodiscard]] std::string describe_branch(const Profile& profile, const FunctionNames& names, const Branch& branch);

/// `work+0x24`, in the function that has the machine code. Printable.
[[nodiscard]] std::string function_and_offset(const Profile& profile, const FunctionNames& names, Index location);

}  // namespace stacktap::report

// Finds the programs that these tests profile.
#pragma once

#include <string>

namespace stacktap::test {

/// A copy that every user can run; empty if its compiler is not installed. The Go programs are called `installed_` or
/// `newest_`, and then as build_go.sh says.
[[nodiscard]] std::string program(const std::string& name);

}  // namespace stacktap::test

#pragma once

#include <cstdlib>
#include <string>

namespace stacktap::test {

/// STACKTAP_SLOWDOWN, or 1: how many times slower an emulated machine is taken to be.
[[nodiscard]] inline int slowdown() {
  const char* factor = getenv("STACKTAP_SLOWDOWN");
  return factor != nullptr ? std::stoi(factor) : 1;
}

}  // namespace stacktap::test

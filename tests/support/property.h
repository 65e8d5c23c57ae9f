// Seeded property tests.
#pragma once

#include <rapidcheck.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <functional>

namespace stacktap::test {

/// Every run tries the same cases, unless RC_PARAMS asks for others.
inline void check_property(const std::function<void()>& property) {
  setenv("RC_PARAMS", "seed=1 max_success=500", /*replace=*/0);
  CHECK(rc::check(property));
}

/// A number below `count`.
inline std::size_t pick(std::size_t count) { return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, count)); }

}  // namespace stacktap::test

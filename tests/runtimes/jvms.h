// The JVMs that the tests run, and what makes a stack of Work.java or Churn.java right.
#pragma once

#include <string>

#include "tests/support/process.h"

namespace stacktap::test {

/// `installed` or `newest`; empty if there is none. STACKTAP_JAVA names another `java` in place of the installed one.
[[nodiscard]] std::string java(const std::string& which);

/// The command that does a kind of work, for ever unless a number of rounds is added.
[[nodiscard]] Arguments java_work(const std::string& which, const std::string& mode, const Arguments& flags = {});

/// Whether each of Work's methods is called by the one that its name gives. `stack` is from the root, joined by `;`.
[[nodiscard]] bool has_right_callers(const std::string& stack);

}  // namespace stacktap::test

// A pseudo-terminal for a program under test.
#pragma once

#include "tests/support/process.h"

namespace stacktap::test {

class Terminal {
 public:
  explicit Terminal(unsigned short columns);
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  /// What runs `command` in a new session, with this as its controlling terminal and its three streams.
  [[nodiscard]] Arguments session(const Arguments& command) const;

  void type(std::string_view keys) const;

  /// All that was written to it so far, with plain line ends.
  const std::string& text();

  /// Throws after a minute.
  void wait_for(const std::string& part);

 private:
  int master_;
  std::string text_;
};

}  // namespace stacktap::test

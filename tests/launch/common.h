// What the tests of the ways in share.
#pragma once

#include <unistd.h>

#include <catch2/catch.hpp>
#include <ctime>
#include <sstream>

#include "tests/support/product.h"

namespace stacktap::test {

using Catch::Contains;

/// Runs the rest of the test case as an ordinary user, and as root if the tests run as root.
inline User each_user() {
  return GENERATE(filter([](User user) { return user == User::unprivileged || geteuid() == 0; },
                         values({User::unprivileged, User::own})));
}

inline std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

inline std::vector<std::string> files_in(const Scratch& directory) {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(directory.path())) files.push_back(entry.path());
  return files;
}

inline double cpu_seconds_of(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) FAIL("process " << pid << " is gone");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

/// Waits until a process has used `seconds` more of CPU.
inline void let_work(pid_t pid, double seconds) {
  const double end = cpu_seconds_of(pid) + seconds;
  REQUIRE(eventually([&] { return cpu_seconds_of(pid) >= end; }));
}

}  // namespace stacktap::test

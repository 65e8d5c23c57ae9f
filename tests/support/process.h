// Starts programs for end-to-end tests.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/slowdown.h"

namespace stacktap::test {

using Arguments = std::vector<std::string>;
using namespace std::chrono_literals;

/// A directory that every user may write to, removed with its content.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// `unprivileged` is the test's own user unless that is root.
enum class User : std::uint8_t { own, unprivileged, another };

struct Launch {
  Arguments environment;  ///< `NAME=value`, added to the test's own and to a TMPDIR that goes with the test.
  std::string input;
  std::string directory;  ///< Empty for a scratch directory of its own.
  User user = User::own;
};

struct Outcome {
  int status = 0;  ///< The exit code, or 128 plus the signal.
  std::string out;
  std::string err;
};

/// A child in a process group of its own, which is killed with this object.
class Process {
 public:
  explicit Process(const Arguments& arguments, const Launch& launch = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string id() const { return std::to_string(pid_); }
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  /// These throw after a minute, so that a hang fails the test.
  void wait_for_output(const std::string& text) const;
  Outcome wait();

 private:
  Scratch files_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

Outcome run(const Arguments& arguments, const Launch& launch = {});

/// Whether `condition` came true in time.
bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds limit = 60s);

[[nodiscard]] std::string read_file(const std::string& path);
[[nodiscard]] Arguments operator+(Arguments first, const Arguments& second);

}  // namespace stacktap::test

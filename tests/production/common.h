// What the tests of long-running use share.
#pragma once

#include "tests/launch/common.h"

namespace stacktap::test {

/// A directory in which an ordinary user works.
struct Desk : Scratch {
  [[nodiscard]] Launch launch() const { return {.directory = path(), .user = User::unprivileged}; }

  /// The output of a command that must succeed.
  std::string output_of(const Arguments& command) const {
    const Outcome outcome = run(command, launch());
    CAPTURE(command, outcome.out, outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }

  /// Runs a shell command that has a disk of 8 KiB in small/, and copies here what it leaves there. $0 is the helper,
  /// and $1 the service. It needs user namespaces.
  [[nodiscard]] Outcome run_with_small_disk(const std::string& command) const {
    const std::string script = "mkdir small && mount -t tmpfs -o size=8k none small && " + command +
                               "; cp -a small/. .; umount small; rmdir small";
    return run({"unshare", "-Urm", "sh", "-c", script, helper(), target("service")}, launch());
  }

  [[nodiscard]] JsonReport report(const Arguments& arguments) const {
    return JsonReport(output_of(Arguments{helper(), "report", "-o", "json"} + arguments));
  }

  [[nodiscard]] Arguments files() const {
    Arguments names = files_in(*this);
    std::ranges::sort(names);
    return names;
  }
};

/// The number that a program of known split has told under `name`.
inline double told(const std::string& output, const std::string& name) {
  return std::stod(output.substr(output.find("\n" + name + " ") + name.size() + 1));
}

}  // namespace stacktap::test

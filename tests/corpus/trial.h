// Runs one program of the corpus in one way, and says what went wrong.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/support/process.h"

namespace stacktap::test {

struct Subject {
  Arguments command;  ///< The gate's file is added as the last argument.
  int status = 0;
  bool needs_root = false;
  bool needs_one_thread = false;
  bool allocates = false;
  bool waits = false;
  std::string loss;  ///< A note that the report must have if it does not name the work.
  std::string work = "corpus_work";
};

/// The cases of a program that is built with the harness, by the file that defines them, without its `.cpp`.
[[nodiscard]] std::map<std::string, std::vector<Subject>> cases_of(const std::string& program);

enum class Way : std::uint8_t {
  unprofiled,
  launched,
  preloaded,
  attached,
  attached_before_it_begins,
  idle_then_started
};

[[nodiscard]] const char* name_of(Way way);

/// Each is empty if all is well.
struct Verdict {
  std::string harm;
  std::string missing_from_profile;
};

struct Trial {
  std::string event;  ///< cpu, wall, alloc, lock or trace.
  Way way;
  bool fast;            ///< With a short interval.
  std::string outside;  ///< The option that keeps the agent out, if any.
  std::string span;     ///< The function to time, if any.
};

[[nodiscard]] Verdict try_subject(const Subject& subject, const Trial& trial);

}  // namespace stacktap::test

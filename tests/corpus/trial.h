// Runs one program of the corpus in one way, and says what went wrong.
#pragma once

#include <string>
#include <vector>

#include "tests/support/process.h"

namespace stacktap::test {

struct Subject {
  Arguments command;  ///< The gate's file is added as the last argument.
  int status = 0;
  bool needs_root = false;
  bool needs_one_thread = false;
  std::string loss;  ///< A note that the report must have if it does not name the work.
  std::string work = "corpus_work";
};

/// The cases that the file `cases/TOPIC.cpp` defines.
[[nodiscard]] std::vector<Subject> cases_of(const std::string& topic);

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

/// `options` are pairs such as `-i 100us` or `--event alloc`.
[[nodiscard]] Verdict try_subject(const Subject& subject, Way way, const Arguments& options);

}  // namespace stacktap::test

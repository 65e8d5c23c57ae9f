// Builds the program in subject/ in the many ways that users build theirs.
#pragma once

#include <fstream>
#include <stdexcept>
#include <string>

#include "tests/support/process.h"

namespace stacktap::test {

inline const std::string kBuild = "g++ -O2 -g main.cpp loop.cpp other.cpp -o app";

/// A scratch directory that holds a copy of the sources.
class Workshop : public Scratch {
 public:
  Workshop() { std::filesystem::copy(SUBJECT_SOURCES, path()); }

  /// Runs `script` there, and returns what it printed. Throws if it fails.
  std::string shell(const std::string& script) const {
    const Outcome outcome = run({"sh", "-ec", script}, {.directory = path()});
    if (outcome.status != 0) throw std::runtime_error(script + ": " + outcome.out + outcome.err);
    return outcome.out;
  }

  /// The number of the line of `file` whose comment is `text`.
  [[nodiscard]] std::string line(const std::string& file, const std::string& text) const {
    std::ifstream source(*this / file);
    int number = 1;
    for (std::string line; std::getline(source, line); ++number) {
      if (line.find("// " + text) != std::string::npos) return std::to_string(number);
    }
    throw std::runtime_error("no '" + text + "' in " + file);
  }

  /// `function file:line` of the hot line and of the two calls that are inlined around it.
  [[nodiscard]] std::string hot_frames() const {
    return "subject::outer loop.cpp:" + line("loop.cpp", "call of middle") +
           ";subject::middle inner.h:" + line("inner.h", "call of inner") +
           " [inlined];subject::inner inner.h:" + line("inner.h", "hot line") + " [inlined]";
  }
};

}  // namespace stacktap::test

// Which frames a regular expression of `--focus`, `--ignore` or `--hide` picks.
#pragma once

#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/model/profile.h"

namespace re2 {
class RE2;
}

namespace stacktap::report {

/// RE2's syntax, which is pprof's. It takes linear time whatever the pattern.
class Pattern {
 public:
  /// Throws std::invalid_argument, naming `option`.
  Pattern(const std::string& expression, std::string_view option);

  /// Whether any part of `text` matches.
  [[nodiscard]] bool found_in(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

/// By function: what a narrow box of a flame graph calls it. Different functions read differently.
[[nodiscard]] std::vector<std::string> terse_names(const Profile& profile);
[[nodiscard]] std::vector<std::string> terse_names(std::span<const std::string> shown);

class FrameFilter {
 public:
  /// A frame matches by its function's whole or shortened name, or by the name of its source file or module. An
  /// expression with a `/` in it is tried on their whole paths. As views show them, module`function and file:line
  /// match too. An expression that is exactly a function's name, such as `operator()`, is plain text.
  FrameFilter(const Profile& profile, const std::string& expression, std::string_view option);

  [[nodiscard]] bool matches(const Location& location, std::size_t frame) const;
  [[nodiscard]] bool matches_any_frame(const Location& location) const;

 private:
  std::vector<bool> functions_;
  std::vector<bool> files_;
  std::set<std::pair<Index, SourceLine>> lines_;  ///< With their functions.
};

}  // namespace stacktap::report

// The files of a profile that is written more than once.
#pragma once

#include <deque>
#include <string>

#include "report/report.h"

namespace stacktap {

/// `pattern` with `%p` as the pid, `%t` as a local date and time, `%n` as `number`, and `%%` as `%`.
[[nodiscard]] std::string expand_file_name(std::string_view pattern, pid_t pid, std::int64_t date, unsigned number);

class FileSeries {
 public:
  /// `options.file` is a pattern. `keep` is how many files to leave, or 0 for all. Throws std::invalid_argument now if
  /// the first file could not be written later.
  FileSeries(report::ReportOptions options, std::size_t keep);

  [[nodiscard]] const std::string& pattern() const { return options_.file; }

  /// Writes a new file whole or not at all, and returns its name. Only then does it remove the oldest of its own.
  /// It replaces no file, but one for the same start of the same profile, or with `keep` 1. Throws std::runtime_error.
  std::string write(report::Profile profile, pid_t pid);

 private:
  [[nodiscard]] std::string name_for(const report::Run& run, pid_t pid);

  report::ReportOptions options_;
  std::size_t keep_;
  unsigned number_ = 0;
  std::int64_t latest_start_ = 0;
  std::deque<std::string> written_;
};

}  // namespace stacktap

// The files of a profile that is written more than once. As a sink, it is `--loop`.
#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "record/sinks/journal.h"
#include "record/sinks/sink.h"

namespace stacktap {

class FileSeries final : public Sink {
 public:
  /// `options.file` is a pattern. `keep` is how many files to leave, or 0 for all. Throws std::invalid_argument now if
  /// the first file could not be written later.
  FileSeries(report::ReportOptions options, std::size_t keep);

  [[nodiscard]] const std::string& pattern() const { return options_.file; }
  /// What `%p` stands for.
  void set_pid(pid_t pid) { pid_ = pid; }

  /// Where a period can grow until it is written.
  [[nodiscard]] JournalPlace journal_place() const;

  void take(const report::Profile& period) override { write(period); }
  void finish(const report::Profile& last) override { write(last); }

  /// Writes a new file, and only then removes the oldest of its own. It replaces no file, but one for the same start of
  /// the same profile, or with `keep` 1. Returns the name, or nothing after a failure, which the next file tells of.
  std::string write(report::Profile profile);

  /// Why the latest file could not be written; empty if it could. For any thread.
  [[nodiscard]] std::string trouble() const;
  /// How many files in a row, up to the latest, could not be written.
  [[nodiscard]] std::size_t files_lost() const { return files_lost_; }

 private:
  [[nodiscard]] std::string name_for(const report::Run& run);
  std::string write_file(report::Profile profile);

  report::ReportOptions options_;
  std::size_t keep_;
  pid_t pid_ = 0;
  unsigned number_ = 0;
  std::int64_t latest_start_ = 0;
  std::deque<std::string> written_;
  std::size_t files_lost_ = 0;
  mutable std::mutex trouble_lock_;
  std::string trouble_;
};

}  // namespace stacktap

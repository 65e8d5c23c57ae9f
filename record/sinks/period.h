// A period so far, which may be too long to hold in memory.
#pragma once

#include "record/sinks/journal.h"

namespace stacktap {

/// The parts in a journal, and the last one. It is good until the journal changes.
class Period {
 public:
  Period(Journal& earlier, report::Profile last) : earlier_(earlier), last_(std::move(last)) {}

  void add_note(std::string note) { last_.run.notes.push_back(std::move(note)); }

  /// With all that a report with `options` needs. Without them, with everything.
  [[nodiscard]] report::Profile profile(const report::ReportOptions& options = {.output = "recording"}) const;

  /// Whether it had better stay in its parts. A short one is joined, which makes a smaller file.
  [[nodiscard]] bool is_long() const;
  /// As a recording.
  [[nodiscard]] std::string bytes() const;
  [[nodiscard]] Fd as_file() const;
  /// The same, with no copy if `finish_own_file` was its last change.
  [[nodiscard]] Fd as_finished_file() const;

  /// The file that its earlier parts went to, if that is meant to stay; or else nothing.
  [[nodiscard]] std::string own_file() const { return earlier_.name(); }
  /// Makes that a whole recording. If `join` is set, it gives the bytes to replace the parts with. Throws
  /// std::runtime_error if the file stays unfinished.
  void finish_own_file(const std::function<std::string()>& join) const;
  /// For a caller that has written the recording itself, to the journal's place.
  void leave_own_file() const { earlier_.leave_file(); }

  [[nodiscard]] const report::Run& last_run() const { return last_.run; }

 private:
  Journal& earlier_;
  report::Profile last_;
};

}  // namespace stacktap

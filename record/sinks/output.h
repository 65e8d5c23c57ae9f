// Where a report goes.
#pragma once

#include <string>

#include "record/sinks/period.h"

namespace stacktap {

class Output {
 public:
  /// `stream` takes the report if `options` name no file. Throws std::invalid_argument now if the report could not be
  /// written later.
  Output(report::ReportOptions options, int stream);

  [[nodiscard]] const report::ReportOptions& options() const { return options_; }

  /// Absolute; empty for a stream.
  [[nodiscard]] const std::string& file() const { return file_; }

  void write_bytes(std::string_view bytes) const { write_to(file_, bytes); }
  void write(report::Profile profile) const;

  /// For a profile that cannot be taken again: without a file, or if that fails, it also saves a recording.
  void write_and_keep(const Period& period) const;
  /// Where the recording that `write_and_keep` leaves can grow until then; nowhere if it leaves none.
  [[nodiscard]] JournalPlace journal_place() const;

 private:
  [[nodiscard]] bool is_whole_recording() const;
  [[nodiscard]] std::string rendered(report::Profile profile) const;
  [[nodiscard]] std::string file_for(const report::Run& run) const;
  void write_to(const std::string& file, std::string_view bytes) const;

  report::ReportOptions options_;
  std::string file_;
  Fd stream_;  ///< Also a file that is a device or a pipe.
};

/// `pattern` with `%p` as the pid, `%t` as a local date and time, `%n` as `number`, and `%%` as `%`.
[[nodiscard]] std::string expand_file_name(std::string_view pattern, pid_t pid, std::int64_t date, unsigned number);

/// `open_if_stream` for a file that the user has just named, so it throws std::invalid_argument.
[[nodiscard]] Fd check_output_file(const std::string& file);

/// Saves in the current directory, or else in the temporary one, and says where.
void save_recording(const Period& period);
/// Returns the name instead, or nothing.
[[nodiscard]] std::string save_quietly(const report::Profile& profile);

/// A new file in `directory` that holds `bytes`, with a name made of the run's program and date, and `extension`.
/// Throws std::runtime_error.
[[nodiscard]] NamedFile create_recording(const std::string& directory, const report::Run& run,
                                         std::string_view extension, std::string_view bytes);

}  // namespace stacktap

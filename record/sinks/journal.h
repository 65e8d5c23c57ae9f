// The parts of a period that have ended, kept as a recording that grows.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "record/system/fd.h"
#include "report/report.h"

namespace stacktap {

struct NamedFile {
  std::string name;
  Fd file;  ///< Can be read and written, unless it is empty.
};

/// Where a journal is kept, so that it outlives a recorder that is killed.
struct JournalPlace {
  /// Makes a file that holds `start`. Throws std::runtime_error.
  std::function<NamedFile(const report::Run&, std::string_view start)> create;
  bool is_temporary = false;  ///< The file goes when its period has reached the sinks.
};

/// Without a place, it is in memory while it is small, and then in a file that has no name. What a disk has no room for
/// waits in memory. For one thread at a time.
class Journal {
 public:
  Journal() = default;
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal() { clear(); }

  void add(report::Profile part, const JournalPlace& place);
  /// For the next period.
  void clear();

  [[nodiscard]] bool empty() const { return size() == 0; }
  /// Empty unless it has a file that is meant to stay.
  [[nodiscard]] std::string name() const { return is_temporary_ ? "" : name_; }
  /// Why the latest part is not in its file; empty if it is.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  /// Makes it a whole recording, until the next call of this or of `add`. The file is not told.
  void end_with(report::Profile last);
  [[nodiscard]] std::uint64_t size() const;
  std::size_t read(std::uint64_t offset, std::span<char> space) const;

  /// After `end_with`: makes its named file whole. False if there is no room, or the name leads elsewhere by now.
  [[nodiscard]] bool finish_file();
  /// Empty unless `finish_file` has succeeded since the last part.
  [[nodiscard]] Fd finished_file() const { return Fd(is_in_file_ ? fcntl(file_.get(), F_DUPFD_CLOEXEC, 0) : -1); }
  /// Leaves its file as it is, since another has taken the name. Only a part with samples makes a new one.
  void leave_file();

 private:
  void append(report::Profile part, bool is_last);
  void open_file(const report::Run& run, const JournalPlace& place);
  [[nodiscard]] bool write_at_end(std::string_view bytes);
  void write_waiting();

  // The recording is these three, in order.
  Fd file_;
  std::uint64_t written_ = 0;
  std::deque<std::string> waiting_;
  std::uint64_t waiting_size_ = 0;
  std::string ending_;

  report::RecordingWriter writer_;
  std::string name_;
  bool is_temporary_ = false;
  bool is_finished_ = false;  ///< The named file is whole, and stays so until there are more samples.
  bool is_in_file_ = false;   ///< All of it, with its ending.
  std::string trouble_;
  std::uint64_t latest_end_ = 0;
  std::uint64_t dropped_time_ = 0;
};

/// A file with no name, on a disk if possible.
[[nodiscard]] Fd make_scratch_file();

}  // namespace stacktap

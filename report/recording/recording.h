// The `.stacktap` recording. docs/recording-format.md describes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "report/model/profile.h"
#include "report/recording/chunks.h"

namespace stacktap::report {

/// Takes a sentence about input that was passed over.
using Warn = std::function<void(const std::string&)>;

/// Writes one file, a part of the run at a time. Its memory grows only with the distinct code that it has seen.
class RecordingWriter {
 public:
  /// Both are to be appended, in this order. `tables` may be empty.
  struct Chunk {
    std::string tables;
    std::string samples;
  };

  RecordingWriter();
  RecordingWriter(RecordingWriter&&) noexcept;
  RecordingWriter& operator=(RecordingWriter&&) noexcept;
  ~RecordingWriter();

  /// All parts have the same start and events, and count their times and their duration from that start. Throws
  /// std::invalid_argument if one does not.
  [[nodiscard]] Chunk encode(const Profile& part, bool is_last);

  /// The `samples` of the latest chunk are not in the file, or no longer. Its `tables` are.
  void take_back_samples();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

[[nodiscard]] std::string encode_recording(const Profile& profile);

/// What of a recording a report needs.
struct ReadPlan {
  /// Nanoseconds since the start. With one, the profile is good only for narrowing to it.
  struct Window {
    std::int64_t from = 0;
    std::int64_t to = 0;
  };

  std::optional<Window> window;
  // If a run without spans has more than these, they are thinned.
  std::uint64_t most_timed_samples = UINT64_MAX;  ///< Of each event.
  std::uint64_t most_usages = UINT64_MAX;
};

/// A file for which `has_label` holds. Nothing in it is trusted: all here throws std::runtime_error on bad input.
class RecordingFile {
 public:
  RecordingFile(ReadAt read, std::uint64_t size);

  [[nodiscard]] std::int64_t start_time() const { return index_.bodies[last_].label.start_time; }
  /// Up to the end of the last part that is whole.
  [[nodiscard]] std::uint64_t duration() const { return index_.bodies[last_].label.end; }

  /// What is damaged or missing gets a note and a warning. The memory that it may ask for follows `file_size`.
  [[nodiscard]] Profile read(const ReadPlan& plan, std::size_t file_size, const Warn& warn) const;

 private:
  class Reading;

  ReadAt read_;
  BodyIndex index_;
  std::size_t last_ = 0;  ///< The body of that last part.
  std::string last_bytes_;
};

/// A recording of version 1. `message` is unpacked; the memory that it may ask for follows `file_size`. Throws
/// std::runtime_error or a protozero::exception on bad input.
[[nodiscard]] Profile read_unchunked_recording(std::string_view message, std::size_t file_size);

}  // namespace stacktap::report

// The frame of a recording: bodies, each behind a label of fixed size. Hopping over the labels is its index by time.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/recording/gzip.h"
#include "report/recording/recording_schema.h"

namespace stacktap::report {

/// Fills its second argument from an offset, and returns the bytes written, which are fewer only at the end.
using ReadAt = std::function<std::size_t(std::uint64_t offset, std::span<char>)>;

/// `bytes` must outlive the result.
[[nodiscard]] ReadAt read_from(std::string_view bytes);

enum class BodyKind : std::uint8_t {
  tables,   ///< Code that is new, and amendments. All later bodies may refer to it.
  samples,  ///< A part of the run.
  times,    ///< A slice of the timeline or the usages of the part before, which has too many for one body.
};

/// As it lies in the file. docs/recording-format.md explains the fields.
struct BodyLabel {
  std::uint8_t version = schema::kVersion;
  BodyKind kind = BodyKind::tables;
  std::uint16_t is_last = 0;
  std::uint32_t sequence = 0;
  std::int64_t start_time = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t size = 0;
  std::uint64_t first_string = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t earliest = UINT64_MAX;
  std::uint64_t latest = 0;
  schema::CodeCounts code_before;
  std::uint32_t slices = 0;
  std::uint32_t timed_samples = 0;
  std::uint32_t usages = 0;
  std::uint32_t body_crc = 0;
  std::uint32_t crc = 0;
};

/// Two gzip members: the label, with its sizes and checksums filled in, and the body.
[[nodiscard]] std::string pack_body(BodyLabel label, std::string_view body, Compression compression);

/// What gunzip makes of those.
[[nodiscard]] std::string plain_body(BodyLabel label, std::string_view body);

/// Whether there is a label in the first bytes of a file.
[[nodiscard]] bool has_label(std::string_view start);
inline constexpr std::size_t kLabelSearchSize = 1U << 14U;

struct Body {
  BodyLabel label;
  std::uint64_t offset = 0;
  bool is_packed = false;

  [[nodiscard]] std::uint64_t stored_size() const { return is_packed ? label.packed_size : label.size; }
};

struct BodyIndex {
  std::vector<Body> bodies;  ///< Their sequence numbers rise, and skip those that are lost.
  bool has_broken_end = false;
};

/// Throws std::runtime_error for a later version, for several recordings in one file, and for a bomb.
[[nodiscard]] BodyIndex index_bodies(const ReadAt& read, std::uint64_t size);

/// Empty if it is damaged.
[[nodiscard]] std::optional<std::string> read_body(const ReadAt& read, const Body& body);

/// Throws std::runtime_error if this stacktap is too old for it.
void check_version(std::uint64_t version);

}  // namespace stacktap::report

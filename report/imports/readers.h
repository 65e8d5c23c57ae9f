// A reader for each format, and what tells the formats apart. Readers throw std::runtime_error on bad input.
#pragma once

#include <cstddef>
#include <string_view>

#include "report/imports/line_reader.h"
#include "report/model/profile.h"
#include "report/recording/recording.h"

namespace stacktap::report {

/// Readers of other tools' files refuse more, since a recording's size grows with their number times its stacks'.
inline constexpr std::size_t kMostImportedEvents = 256;

/// Any of the formats below, gzipped or not, told by its content.
[[nodiscard]] Profile read_any_format(ByteSource source, const Warn& warn);

/// `message` is unpacked; the memory that it may ask for follows `file_size`. This also throws protozero::exception.
[[nodiscard]] Profile read_pprof(std::string_view message, std::size_t file_size);

[[nodiscard]] Profile read_folded(LineReader& lines);
[[nodiscard]] Profile read_perf_script(LineReader& lines);
[[nodiscard]] Profile read_branch_stacks(LineReader& lines);
[[nodiscard]] Profile read_macos_sample(LineReader& lines);

/// Whether a line speaks for a format.
[[nodiscard]] bool looks_folded(std::string_view line);
[[nodiscard]] bool looks_like_perf_script(std::string_view line);
[[nodiscard]] bool looks_like_branch_stack(std::string_view line);
[[nodiscard]] bool starts_macos_sample(std::string_view line);

}  // namespace stacktap::report

// The report library's front door: all that the helper's commands call.
#pragma once

#include <functional>
#include <iosfwd>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "report/model/profile.h"
#include "report/model/snapshot.h"
#include "report/options.h"
#include "report/recording/recording.h"

namespace stacktap::report {

struct SpanSummary;

/// Gives every location of `snapshot` its name. A caller that does so again and again keeps a Symbolizer.
[[nodiscard]] Profile symbolize(Snapshot snapshot);

/// The reverse of `encode_recording`. Throws std::runtime_error on bad input.
[[nodiscard]] Profile decode_recording(std::string_view bytes);

/// What `read_profiles` makes of one file. With a range in `options`, the result is good only for that range.
[[nodiscard]] Profile read_recording(const ReadAt& read, std::uint64_t size, const ReportOptions& options,
                                     const Warn& warn = {});

/// Reads and merges the named files, of any format; `-` is standard input, and a directory stands for its recordings.
/// It reads only what the range in `options` needs, and keeps all the times of a long run only if they need them.
/// `warn` gets a sentence for what was passed over.
/// Throws std::runtime_error, naming the file.
[[nodiscard]] Profile read_profiles(std::span<const std::string> paths, const ReportOptions& options = {},
                                    const Warn& warn = {});

/// Applies the range and the filters of `options`, and returns the event that they ask for. `spans` gets a summary of
/// each span that is left.
Index narrow(Profile& profile, const ReportOptions& options, std::vector<SpanSummary>* spans = nullptr);

/// Narrows, and writes what `options` ask for. `options` must have passed `validate`.
void render(Profile profile, const ReportOptions& options, std::ostream& out);

}  // namespace stacktap::report

// What keeps a Span small and in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

/// A span keeps this many calls one by one, which take 40 MB.
inline constexpr std::size_t kMostCalls = 1U << 20U;
/// In its place: no call becomes `brief`, as a range needs when only its own parts were read.
inline constexpr std::size_t kAllCalls = SIZE_MAX;

/// The C API's spans stay apart from functions of the same name.
[[nodiscard]] inline bool is_span(const Span& span, std::string_view name, SpanMethod method) {
  return span.name == name && (span.method == SpanMethod::api) == (method == SpanMethod::api);
}

/// The one of that name and kind, which is added if need be.
Span& span_named(std::vector<Span>& spans, std::string_view name, SpanMethod method);

/// Once the span has `most` calls, the shorter half become `brief`, and so does each later one that is no longer.
void add_call(Span& span, const Call& call, std::size_t most = kMostCalls);

/// Adds `more`, whose times count from `start`, and whose threads are at `threads`.
void merge_spans(std::vector<Span>& spans, const std::vector<Span>& more, std::uint64_t start,
                 const std::vector<Index>& threads, std::size_t most = kMostCalls);

/// Makes the calls that end in the range the only ones. What has no times is kept in proportion.
void cut_spans(Run& run, std::uint64_t from, std::uint64_t to);

}  // namespace stacktap::report

// A Run's heap history, but for its places, as one field of a recording.
#pragma once

#include <string>
#include <string_view>

#include "report/model/run.h"

namespace stacktap::report {

/// The most memory that a byte of the field can ask for.
inline constexpr std::size_t kMostHeapPerByte = 8;

/// Never empty.
[[nodiscard]] std::string encode_heap(const HeapHistory& heap);

/// `run` already has its duration and its history's places. `sum` grows by its samples and bytes, and may not overflow.
/// Throws std::runtime_error or a protozero::exception on bad input.
void decode_heap(std::string_view bytes, Run& run, std::uint64_t& sum);

}  // namespace stacktap::report

// CPython's three encodings of a code object's lines. Async-signal-safe.
#pragma once

#include <cstdint>
#include <span>

namespace stacktap::runtimes::python {

/// The line of the instruction `offset` bytes into the code. One that has no line gets that of the one before it.
/// `table` may hold anything.
[[nodiscard]] std::uint32_t line_at(unsigned minor_version, std::span<const std::uint8_t> table,
                                    std::uint32_t first_line, std::uint32_t offset) noexcept;

}  // namespace stacktap::runtimes::python

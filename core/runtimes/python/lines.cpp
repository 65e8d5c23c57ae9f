#include "core/runtimes/python/lines.h"

namespace stacktap::runtimes::python {
namespace {

using Table = std::span<const std::uint8_t>;

/// 3.9: pairs of how far the next line starts, and how its number differs.
std::uint32_t line_by_starts(Table table, std::uint32_t line, std::uint32_t offset) noexcept {
  std::uint32_t start = 0;
  for (std::size_t at = 0; at + 1 < table.size() && (start += table[at]) <= offset; at += 2)
    line += static_cast<std::int8_t>(table[at + 1]);
  return line;
}

/// 3.10: pairs of a range's length, and how its line differs.
std::uint32_t line_by_ranges(Table table, std::uint32_t line, std::uint32_t offset) noexcept {
  constexpr std::uint8_t kNoLine = 0x80;
  std::uint32_t end = 0;
  for (std::size_t at = 0; at + 1 < table.size() && end <= offset; at += 2) {
    end += table[at];
    if (table[at + 1] != kNoLine) line += static_cast<std::int8_t>(table[at + 1]);
  }
  return line;
}

/// Six bits to a byte, lowest first, and the sign in the lowest bit.
std::uint32_t signed_number_at(Table table, std::size_t at) noexcept {
  std::uint32_t bits = 0;
  for (unsigned shift = 0; at < table.size() && shift < 32; shift += 6, ++at) {
    bits |= (table[at] & 0x3fU) << shift;
    if ((table[at] & 0x40U) == 0) break;
  }
  return (bits & 1U) != 0 ? 0 - (bits >> 1U) : bits >> 1U;
}

/// From 3.11: entries that hold columns too. Only the first byte of each has its top bit set.
std::uint32_t line_by_locations(Table table, std::uint32_t line, std::uint32_t offset) noexcept {
  enum Form : std::uint8_t { kSameLine = 10, kTwoLinesOn = 12, kNoColumns, kLong };
  std::uint32_t end = 0;
  for (std::size_t at = 0; at < table.size() && end <= offset; ++at) {
    if ((table[at] & 0x80U) == 0) continue;
    const unsigned form = table[at] >> 3U & 15U;
    end += 2 * ((table[at] & 7U) + 1);
    if (form == kNoColumns || form == kLong) line += signed_number_at(table, at + 1);
    if (form >= kSameLine && form <= kTwoLinesOn) line += form - kSameLine;
  }
  return line;
}

}  // namespace

std::uint32_t line_at(unsigned minor_version, Table table, std::uint32_t first_line, std::uint32_t offset) noexcept {
  if (minor_version == 9) return line_by_starts(table, first_line, offset);
  return minor_version == 10 ? line_by_ranges(table, first_line, offset) : line_by_locations(table, first_line, offset);
}

}  // namespace stacktap::runtimes::python

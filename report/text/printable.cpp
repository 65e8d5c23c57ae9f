#include "report/text/printable.h"

#include <fmt/core.h>

#include <array>
#include <bit>

namespace stacktap::report {
namespace {

bool is_printable(char32_t code) {
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return !is_control && !moves_text && !is_surrogate && code <= 0x10ffff;
}

/// The size of the first character of `text`, or 0 if it is malformed or not printable.
std::size_t printable_size(std::string_view text) {
  constexpr std::array<char32_t, 5> kLeastCodeOfSize = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t size = std::countl_one(lead);
  if (size == 0) return is_printable(lead) ? 1 : 0;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  char32_t code = lead & (0x7f >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  return code >= kLeastCodeOfSize[size] && is_printable(code) ? size : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    if (const std::size_t size = printable_size(text); size > 0) {
      result += text.substr(0, size);
      text.remove_prefix(size);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace stacktap::report

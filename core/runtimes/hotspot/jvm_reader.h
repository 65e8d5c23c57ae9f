// Reads a JVM's numbers and texts. What cannot be read gives zeroes. Async-signal-safe.
#pragma once

#include <string_view>

#include "core/arch/x86_code/instruction.h"
#include "core/runtimes/hotspot/layout.h"
#include "core/unwind/memory_reader.h"

namespace stacktap::runtimes::hotspot {

/// Texts are compared by a hash, so that none has to be copied, and no handler calls `memcmp`.
using TextKey = std::uint64_t;
inline constexpr TextKey kEmptyKey = 0xcbf2'9ce4'8422'2325;
[[nodiscard]] constexpr TextKey text_key(char letter, TextKey before) noexcept {
  return (before ^ static_cast<std::uint8_t>(letter)) * 0x100'0000'01b3;
}
[[nodiscard]] constexpr TextKey text_key(std::string_view text, TextKey before = kEmptyKey) noexcept {
  for (const char letter : text) before = text_key(letter, before);
  return before;
}

[[nodiscard]] constexpr bool begins_with(std::string_view text, std::string_view start) noexcept {
  if (text.size() < start.size()) return false;
  for (std::size_t i = 0; i < start.size(); ++i) {
    if (text[i] != start[i]) return false;
  }
  return true;
}

/// Of a blob, a stub or a part of the interpreter.
using CodeName = FixedText<96>;

/// Make one for each walk.
class JvmReader {
 public:
  JvmReader(const Layout& known, unwind::Memory& memory) noexcept : layout(known), bytes_(memory) {}

  [[nodiscard]] Address word(Address address);
  [[nodiscard]] std::int32_t int32(Address address);
  [[nodiscard]] std::uint16_t uint16(Address address);
  [[nodiscard]] std::uint8_t byte(Address address) { return bytes_.byte_at(address); }
  /// The field at `offset` of `object`, which holds a distance from `base`.
  [[nodiscard]] Address relative(Address object, Address offset, Address base) {
    return base + static_cast<Address>(int32(object + offset));
  }
  [[nodiscard]] unwind::InstructionBytes code(Address address);

  /// Of text that ends in a null.
  [[nodiscard]] TextKey key_of_text(Address address, TextKey before = kEmptyKey);
  void read_text(Address address, CodeName& into);

  /// Takes a number from one of HotSpot's compressed streams.
  std::uint32_t take_unsigned(Address& stream);

  const Layout& layout;

 private:
  unwind::MemoryReader bytes_;
};

}  // namespace stacktap::runtimes::hotspot

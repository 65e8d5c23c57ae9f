// Reads the objects that a frame leads to, from memory that may hold anything. It never allocates or waits.
#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <span>
#include <string_view>

#include "core/runtimes/python/build.h"
#include "core/runtimes/python/lines.h"

namespace stacktap::runtimes::python {

using Bytes = const std::uint8_t*;

/// Both give `size` bytes that stay valid for the walk, or null. `held` is for what a living object refers to. That
/// cannot have been unmapped, so a reader may remember from earlier walks that its page can be read.
template <class T>
concept Heap = requires(T heap, Address address, std::size_t size) {
  { heap.probed(address, size) } -> std::same_as<Bytes>;
  { heap.held(address, size) } -> std::same_as<Bytes>;
};

template <class T = Address>
[[nodiscard, gnu::always_inline]] inline T field(Bytes object, std::ptrdiff_t offset) noexcept {
  T value;
  __builtin_memcpy(&value, object + offset, sizeof value);
  return value;
}

/// 0 if it cannot be read.
template <class T = Address>
[[nodiscard]] T value_at(Heap auto& heap, Address address) {
  const Bytes bytes = heap.probed(address, sizeof(T));
  return bytes != nullptr ? field<T>(bytes, 0) : 0;
}

/// The content of a `str` or of `bytes`. The word before it can be read too.
struct Text {
  std::span<const std::uint8_t> bytes;
  unsigned width = 0;      ///< Of a character; 0 if the object is not of that type.
  std::size_t length = 0;  ///< In characters, before it was cut.

  explicit operator bool() const noexcept { return width != 0; }

  /// As much as fits. A byte of a path that Python could not decode becomes that byte again.
  [[nodiscard]] std::string_view to_utf8(std::span<char> buffer) const noexcept {
    constexpr std::size_t kLongest = 4;
    std::size_t size = 0;
    for (std::size_t at = 0; at < bytes.size() && size + kLongest <= buffer.size(); at += width) {
      std::uint32_t point = 0;
      for (unsigned part = 0; part < width; ++part) point |= std::uint32_t{bytes[at + part]} << 8 * part;
      const bool is_byte = point < 0x80 || point - 0xdc80 < 0x80;
      unsigned more = is_byte ? 0 : 1 + (point >= 0x800 ? 1 : 0) + (point >= 0x10000 ? 1 : 0);
      buffer[size++] = static_cast<char>(is_byte ? point : 0xff80U >> more | point >> 6 * more);
      while (more-- > 0) buffer[size++] = static_cast<char>(0x80U | (point >> 6 * more & 0x3fU));
    }
    return {buffer.data(), size};
  }
};

/// Where a frame is. The addresses are of its code, and of objects that this holds.
struct Place {
  Address code = 0;
  Address name = 0;
  Address file = 0;
  Address lines = 0;
  std::uint32_t first_line = 0;
  std::uint32_t offset = 0;  ///< In bytes, from the first instruction.

  /// From 3.13, such a frame lies between a call of a class and its `__init__`. No traceback shows it.
  [[nodiscard]] bool is_shim() const noexcept { return first_line == 0 && name == file; }
};

template <Heap Memory>
class Objects {
 public:
  /// Longer strings are cut.
  static constexpr std::size_t kMostCharacters = 1024;

  Objects(const Build& build, Memory& heap) noexcept : build_(build), at_(build.layout), heap_(heap) {}

  [[nodiscard, gnu::always_inline]] Text string(Address object) const {
    constexpr unsigned kCompact = 8;
    constexpr unsigned kAscii = 16;
    const Bytes header = heap_.held(object, at_.string_ascii_text);
    if (header == nullptr || !is_a(header, build_.string_type, kStringFlag)) return {};
    const std::uint32_t state = field<std::uint32_t>(header, at_.object_size + 16) >> at_.string_kind_shift;
    const unsigned width = state & 7U;
    if (width != 1 && width != 2 && width != 4) return {};
    Address text = object + at_.string_other_text;
    if ((state & kCompact) == 0) [[unlikely]] {
      text = value_at(heap_, text);
    } else if ((state & kAscii) != 0) {
      text = object + at_.string_ascii_text;
    }
    return content(text, field(header, at_.object_size), kMostCharacters, width);
  }

  [[nodiscard, gnu::always_inline]] Text bytes(Address object, std::size_t most) const {
    const Bytes header = heap_.held(object, at_.object_size + unwind::kWord);
    if (header == nullptr || !is_a(header, build_.bytes_type, kBytesFlag)) return {};
    return content(object + at_.object_size + 16, field(header, at_.object_size), most, 1);
  }

  /// nullopt unless `frame` has a code object that is alive, and points into it.
  [[nodiscard, gnu::always_inline]] std::optional<Place> place_of(Bytes frame) const {
    constexpr Address kTagBits = 3;
    const Address address = field(frame, at_.frame_code) & ~kTagBits;
    const Bytes code = heap_.probed(address, build_.code_size);
    if (code == nullptr || !is_code(code) || !is_alive(code)) return std::nullopt;
    const auto offset = offset_in(frame, address, code);
    if (!offset) return std::nullopt;
    return Place{address,
                 field(code, at_.code_name),
                 field(code, at_.code_file),
                 field(code, at_.code_lines),
                 field<std::uint32_t>(code, at_.code_first_line),
                 *offset};
  }

  /// 0 if it is not known.
  [[nodiscard]] std::uint32_t line_of(const Place& place) const {
    // No instruction takes more of the table than this, so the rest of a large one is not touched.
    constexpr std::size_t kMostPerByte = 16;
    const Text table = bytes(place.lines, std::min<std::size_t>((place.offset + 64) * kMostPerByte, 1U << 22U));
    if (!table) return 0;
    // A module's first instruction is on line 0.
    return std::max(line_at(build_.minor, table.bytes, place.first_line, place.offset), 1U);
  }

 private:
  static constexpr Address kBytesFlag = 1U << 27U;
  static constexpr Address kStringFlag = 1U << 28U;

  [[gnu::always_inline]] Text content(Address start, std::size_t length, std::size_t most, unsigned width) const {
    const std::size_t size = std::min(length, most) * width;
    const Bytes before = heap_.held(start - unwind::kWord, unwind::kWord + size);
    return before != nullptr ? Text{{before + unwind::kWord, size}, width, length} : Text{};
  }

  [[gnu::always_inline]] bool is_a(Bytes object, Address usual_type, Address flag) const {
    const Address type = field(object, at_.object_type);
    return type == usual_type || has_flag(type, flag);
  }
  [[gnu::noinline]] bool has_flag(Address type, Address flag) const {
    constexpr std::int32_t kFlagsAfterHeader = 152;
    constexpr Address kKindFlags = 0xff00'0000;
    return (value_at(heap_, type + at_.object_size + kFlagsAfterHeader) & kKindFlags) == flag;
  }

  [[gnu::always_inline]] bool is_code(Bytes object) const {
    const Address type = field(object, at_.object_type);
    return type == build_.code_type || is_called_code(type);
  }
  [[gnu::noinline]] bool is_called_code(Address type) const {
    const Bytes name = heap_.probed(value_at(heap_, type + at_.object_size + unwind::kWord), sizeof "code");
    return name != nullptr && field<std::uint32_t>(name, 0) == 0x6564'6f63 && name[4] == 0;
  }

  /// A freed object keeps its type, but its count is 0, or has become a link of the allocator's.
  [[gnu::always_inline]] bool is_alive(Bytes object) const {
    if (build_.is_free_threaded) return field<std::uint32_t>(object, 12) != 0 || field(object, 16) >> 2U != 0;
    return field<std::uint32_t>(object, 0) != 0 && field<std::uint16_t>(object, 4) == 0;
  }

  /// A frame that has not started points just before its code.
  [[gnu::always_inline]] std::optional<std::uint32_t> offset_in(Bytes frame, Address address, Bytes code) const {
    constexpr Address kUnit = 2;
    if (at_.code_instructions == Layout::kAbsent) {
      const auto index = static_cast<std::uint32_t>(std::max(field<std::int32_t>(frame, at_.frame_instruction), 0));
      return build_.minor == 9 ? index : index * kUnit;
    }
    const Address size = field(code, at_.object_size) * kUnit;
    const Address next = field(frame, at_.frame_instruction) + kUnit;
    Address distance = next - (address + at_.code_instructions);
    if (distance > size + kUnit && at_.code_copies != Layout::kAbsent) [[unlikely]] {
      const Address copy = field<std::uint32_t>(frame, at_.frame_copy);
      const Bytes start = heap_.held(field(code, at_.code_copies) + (1 + copy) * unwind::kWord, unwind::kWord);
      if (start != nullptr) distance = next - field(start, 0);
    }
    if (distance > size + kUnit) return std::nullopt;
    return static_cast<std::uint32_t>(std::max(distance, kUnit) - kUnit);
  }

  const Build& build_;
  const Layout& at_;
  Memory& heap_;
};

}  // namespace stacktap::runtimes::python

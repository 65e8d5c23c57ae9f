// What the program headers of a loaded module say, read from memory.
#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/unwind/rule.h"

namespace stacktap::unwind {

struct ElfModule {
  Address bias = 0;  ///< Added to the file's addresses.
  std::span<const Elf64_Phdr> segments;

  /// The loaded segment that holds `size` bytes at `address` and has all of `flags`, or null.
  [[nodiscard]] const Elf64_Phdr* segment_at(Address address, Address size, std::uint32_t flags) const noexcept {
    for (const Elf64_Phdr& segment : segments) {
      const Address offset = address - bias - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && offset < segment.p_memsz && segment.p_memsz - offset >= size &&
          (segment.p_flags & flags) == flags) {
        return &segment;
      }
    }
    return nullptr;
  }

  [[nodiscard]] const Elf64_Phdr* segment_of_type(std::uint32_t type) const noexcept {
    const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
    return found == segments.end() ? nullptr : &*found;
  }

  /// Where the first segment of `type` is loaded, or 0.
  [[nodiscard]] Address address_of(std::uint32_t type) const noexcept {
    const Elf64_Phdr* segment = segment_of_type(type);
    return segment == nullptr ? 0 : bias + segment->p_vaddr;
  }
};

/// Where a pointer of the dynamic section at `section` points. The loader adds the bias to some in place, unless the
/// section is read-only. A library that is loaded below its linked address has a negative bias.
[[nodiscard]] constexpr Address loaded_address(Address pointer, Address bias, Address section) noexcept {
  const auto distance = [section](Address address) { return std::min(address - section, section - address); };
  return pointer != 0 && distance(pointer + bias) < distance(pointer) ? pointer + bias : pointer;
}

/// In a symbol's entry of DT_VERSYM: it is not the default version.
inline constexpr std::uint16_t kHiddenVersion = 0x8000;

[[nodiscard]] constexpr std::uint32_t system_v_hash(const char* name) noexcept {
  std::uint32_t hash = 0;
  for (; *name != '\0'; ++name) {
    hash = (hash << 4U) + static_cast<unsigned char>(*name);
    hash = (hash ^ (hash >> 24U & 0xf0U)) & 0x0fff'ffffU;
  }
  return hash;
}

/// It does not call `strlen`, which a sanitizer may not be ready for.
[[nodiscard]] constexpr std::uint32_t gnu_hash(const char* name) noexcept {
  std::uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
  return hash;
}

[[nodiscard]] constexpr std::uint32_t gnu_hash(std::string_view name) noexcept {
  std::uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  return hash;
}

/// The GNU build id among `notes`, the content of a PT_NOTE segment; empty if there is none.
[[nodiscard]] inline std::span<const std::uint8_t> build_id_in(std::span<const std::uint8_t> notes,
                                                               std::size_t alignment) noexcept {
  constexpr std::uint32_t kGnu = 0x00554e47;  // "GNU"
  const auto aligned = [mask = alignment == 8 ? std::size_t{7} : 3](std::size_t size) { return (size + mask) & ~mask; };
  while (notes.size() >= sizeof(Elf64_Nhdr) + sizeof kGnu) {
    const auto* note = reinterpret_cast<const Elf64_Nhdr*>(notes.data());
    const std::size_t content = aligned(sizeof *note + note->n_namesz);
    if (content + note->n_descsz > notes.size()) break;
    if (note->n_type == NT_GNU_BUILD_ID && *reinterpret_cast<const std::uint32_t*>(note + 1) == kGnu) {
      return notes.subspan(content, note->n_descsz);
    }
    notes = notes.subspan(std::min(aligned(content + note->n_descsz), notes.size()));
  }
  return {};
}

}  // namespace stacktap::unwind

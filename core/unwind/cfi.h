// Call frame information, interpreted by libunwind. Async-signal-safe, for any number of threads at once.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "core/unwind/rule.h"

namespace stacktap::unwind {

/// Reads aligned words of an address space, and fails where it would fault.
class Memory {
 public:
  [[nodiscard]] virtual bool read(Address address, Address& value) = 0;

 protected:
  ~Memory() = default;
};

/// A module's unwind table.
struct UnwindTable {
  Memory& memory;
  Address header;     ///< Of `.eh_frame_hdr`; 0 if there is none.
  Address shift = 0;  ///< Added to an address of code, it gives the one that the table has for it.
};

/// The first four bytes of an `.eh_frame_hdr` that can be searched: version 1, a count in 4 bytes, and a table of
/// 4-byte offsets. The pointer to `.eh_frame` may be of any 4-byte kind.
inline constexpr std::int32_t kSearchableHeader = 0x3b030301;
[[nodiscard]] constexpr bool is_searchable(std::int32_t format) noexcept {
  return (format & ~0xf800) == kSearchableHeader;
}

/// A table that is not in its module's memory. Its first word is an address in the module's file. Then come an
/// `.eh_frame_hdr` and an `.eh_frame`, written as if the header were at that address.
class CopiedTable final : public Memory {
 public:
  /// `bytes` may hold anything.
  CopiedTable(std::span<const std::byte> bytes, Address bias) noexcept : bytes_(bytes), bias_(bias) {}

  [[nodiscard]] UnwindTable table() noexcept;
  bool read(Address address, Address& value) override;

 private:
  std::span<const std::byte> bytes_;
  Address bias_;
};

/// The rule for the instruction at `address`; `no_cfi` if the table does not cover it.
/// nullopt if libunwind was out of working memory, so that a later try may succeed.
[[nodiscard]] std::optional<FrameRule> derive_rule(const UnwindTable& table, Address address);

/// Moves `registers` to the caller of the frame at `address`, whatever its rule. False if that cannot be done with
/// the registers that are known.
[[nodiscard]] bool step_uncached(const UnwindTable& table, Address address, Registers& registers, Memory& stack);

struct CodeRange {
  Address start = 0;
  Address end = 0;
  [[nodiscard]] bool contains(Address address) const noexcept { return address >= start && address < end; }
};

/// The function that holds `address`; empty if the table does not cover it.
[[nodiscard]] CodeRange function_at(const UnwindTable& table, Address address);

/// In the child of a `fork`: takes back the working memory that the parent's other threads held.
void reset_after_fork() noexcept;

}  // namespace stacktap::unwind

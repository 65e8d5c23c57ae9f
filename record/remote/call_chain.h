// The return addresses that the kernel found by following frame pointers at the moment of a sample, as memory.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <unordered_map>

#include "core/unwind/cfi.h"

namespace stacktap {

/// Holds a copy of a stack, and beyond it the two words of each frame that the kernel read. So a walk goes on past the
/// copy's end, or to another stack, but only where its own rules lead to the very words that the kernel used.
class CopyWithCallChain final : public unwind::Memory {
 public:
  using Address = unwind::Address;
  /// For the frame that a return address lies in: the distance from its stack pointer to its frame pointer, or
  /// `kAnywhere` if it is found by that pointer alone. nullopt if it keeps none.
  using FindFramePointer = std::function<std::optional<Address>(Address returns_to)>;
  static constexpr Address kAnywhere = Address{1} << 52U;

  /// `chain` starts with the pc, and `fp` is the frame pointer at that time.
  CopyWithCallChain(unwind::Memory& copy, Address fp, std::span<const Address> chain, FindFramePointer find)
      : copy_(copy), fp_(fp), chain_(chain), find_frame_pointer_(std::move(find)) {}
  virtual ~CopyWithCallChain() = default;

  bool read(Address address, Address& value) override;

 private:
  void place_chain();

  unwind::Memory& copy_;
  Address fp_;
  std::span<const Address> chain_;  ///< Empty once it is placed.
  FindFramePointer find_frame_pointer_;
  std::unordered_map<Address, Address> words_;
};

}  // namespace stacktap

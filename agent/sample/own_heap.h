// Reads this process's heap without ever faulting, for the length of one walk. Async-signal-safe.
#pragma once

#include <array>
#include <atomic>

#include "core/arch/native/machine.h"
#include "core/unwind/cfi.h"

namespace stacktap::agent {

/// A `runtimes::python::Heap`. A probe is a system call, so each page gets one in a walk at most.
class OwnHeap {
 public:
  using Bytes = const std::uint8_t*;

  /// `stack` is known to be readable.
  explicit OwnHeap(unwind::CodeRange stack) noexcept : stack_(stack) {}

  [[nodiscard, gnu::always_inline]] Bytes probed(Address address, std::size_t size) noexcept {
    const Address page = address / kPage;
    const bool is_known = address % kPage + size <= kPage && in_this_walk(page) == ~page;
    return is_known || probe(address, size, false) ? reinterpret_cast<Bytes>(address) : nullptr;
  }

  [[nodiscard, gnu::always_inline]] Bytes held(Address address, std::size_t size) noexcept {
    const Address page = address / kPage;
    const bool is_known = address % kPage + size <= kPage && ever(page).load(std::memory_order_relaxed) == ~page;
    return is_known || probe(address, size, true) ? reinterpret_cast<Bytes>(address) : nullptr;
  }

  /// For an object that is surely alive: `probed` then takes its pages as `held` does.
  bool vouch_for(Address address, std::size_t size) noexcept {
    if (held(address, size) == nullptr) return false;
    for (Address page = address / kPage; page * kPage < address + size; ++page) in_this_walk(page) = ~page;
    return true;
  }

 private:
  /// Both hold a page's complement, so that an empty entry matches none.
  Address& in_this_walk(Address page) noexcept { return probed_[(page ^ page >> 5U) % probed_.size()]; }
  static std::atomic<Address>& ever(Address page) noexcept {
    static constinit std::array<std::atomic<Address>, 4096> pages{};
    return pages[(page ^ page >> 12U) % pages.size()];
  }

  [[gnu::noinline]] bool probe(Address address, std::size_t size, bool is_held) noexcept {
    if (address + size <= address) return false;
    if (address >= stack_.start && address + size <= stack_.end) return true;
    for (Address page = address / kPage; page <= (address + size - 1) / kPage; ++page) {
      if (is_held && ever(page).load(std::memory_order_relaxed) == ~page) continue;
      if (in_this_walk(page) != ~page && !is_readable(page * kPage)) return false;
      in_this_walk(page) = ~page;
      if (is_held) ever(page).store(~page, std::memory_order_relaxed);
    }
    return true;
  }

  unwind::CodeRange stack_;
  std::array<Address, 32> probed_{};
};

}  // namespace stacktap::agent

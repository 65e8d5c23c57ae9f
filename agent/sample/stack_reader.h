// Reads the calling thread's stacks without ever faulting.
#pragma once

#include "agent/sample/thread_state.h"
#include "core/unwind/cfi.h"

namespace stacktap::agent {

/// The thread's own stack is read freely, from the stack pointer up. Any other page, such as a fiber's, is probed
/// first.
class StackReader final : public unwind::Memory {
 public:
  /// Memory that is known to be readable.
  struct Window {
    Address from = 0;  ///< A word that starts less than `size` after this can be read.
    Address size = 0;

    [[gnu::always_inline]] bool operator()(Address address, Address& value) const noexcept {
      if (address - from >= size) [[unlikely]] {
        return false;
      }
      __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
      return true;
    }
  };

  StackReader(ThreadState& thread, Address sp) noexcept : thread_(thread) { open_window(sp); }

  [[gnu::always_inline]] bool read(Address address, Address& value) override {
    return window_(address, value) || (open_window(address) && window_(address, value));
  }

  [[nodiscard]] Window window() const noexcept { return window_; }

  [[nodiscard]] bool is_own_stack(Address address) const noexcept {
    return address >= thread_.stack_low && address < thread_.stack_top;
  }

 private:
  static constexpr Address kLargestStack = Address{64} << 20U;

  [[gnu::noinline]] bool open_window(Address address) noexcept {
    if (address % unwind::kWord != 0) return false;
    const Address page = address & ~(kPage - 1);
    if (!is_own_stack(address) && !is_readable(address)) return false;
    learn_stack_down_to(page);
    // A runtime may protect the far end of its stack later on, so the window opens no lower than it has to.
    const bool own = is_own_stack(address) && (!found_own_ || page >= own_from_ || is_readable(page));
    if (own && !found_own_) own_from_ = page;
    found_own_ = found_own_ || own;
    if (!own && is_own_stack(address)) return false;
    window_ = {page, (own && page >= own_from_ ? thread_.stack_top : page + kPage) - page - (unwind::kWord - 1)};
    return true;
  }

  /// The stack is what can be read without a gap, from its top down. Each page is probed once in a thread's life.
  void learn_stack_down_to(Address page) noexcept {
    if (page >= thread_.stack_low || thread_.stack_low - page > kLargestStack) return;
    while (!thread_.stack_low_is_final && thread_.stack_low > page) {
      thread_.stack_low_is_final = !is_readable(thread_.stack_low - kPage);
      if (!thread_.stack_low_is_final) thread_.stack_low -= kPage;
    }
  }

  ThreadState& thread_;
  Window window_;
  Address own_from_ = 0;  ///< The page at which this walk entered the thread's own stack.
  bool found_own_ = false;
};

}  // namespace stacktap::agent

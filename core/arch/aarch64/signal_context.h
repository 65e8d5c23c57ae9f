// What a signal's frame says of the interrupted thread, and changes to it. Async-signal-safe.
#pragma once

#include <sys/ucontext.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/arch/arm_code/instruction.h"
#include "core/arch/native/machine.h"

#pragma GCC visibility push(hidden)
extern "C" {
/// `stacktap_enter_handler`, with the handler's first frame pointer.
[[noreturn]] void stacktap_enter_frame(int signal, siginfo_t* info, ucontext_t* context,
                                       void (*handler)(int, siginfo_t*, void*), std::uint64_t mask, void* returns_to,
                                       std::uint64_t record);
/// The first of `kRelayEntries` signal handlers. Each jumps to `stacktap_relay`, with its index as the fourth argument.
void stacktap_relay_entries();
}
#pragma GCC visibility pop

namespace stacktap::agent {

// As in machine.S.
inline constexpr std::size_t kRelayEntries = 128;
inline constexpr Address kRelayEntrySize = 2 * a64::kSize;

/// From the stack pointer of a handler's caller, if that is the kernel, to the context.
inline constexpr Address kContextInFrame = sizeof(siginfo_t);
/// A call that the kernel has wound back looks just like one that is about to be made.
inline constexpr bool kShowsRestarts = false;
/// The result of a call takes its place.
inline constexpr bool kKeepsFirstArgument = false;

/// The last thing that a handler of the agent's does. A tracer that stops the thread as it returns cannot tell that
/// from the end of the interrupted call, and takes x0 for that call's descriptor. This makes it none.
[[gnu::always_inline]] inline void mark_signal_return() noexcept { asm volatile("mov x0, #-1" : : : "x0", "memory"); }

/// 0 if it cannot be read.
inline a64::Word instruction_at(Address address) noexcept {
  return address % a64::kSize == 0 && is_readable(address) ? *reinterpret_cast<const a64::Word*>(address) : 0;
}

/// The number of the call that `context` returns from, or is about to make.
inline std::optional<int> call_number(const ucontext_t& context) noexcept {
  constexpr unsigned kMostCalls = 1024;
  const auto number = static_cast<unsigned>(context.uc_mcontext.regs[8]);
  return number < kMostCalls ? std::optional(static_cast<int>(number)) : std::nullopt;
}

inline bool returns_from_call(const ucontext_t& context) noexcept {
  return call_number(context) && instruction_at(context.uc_mcontext.pc - a64::kSize) == a64::kSystemCall;
}

inline long call_result(const ucontext_t& context) noexcept { return static_cast<long>(context.uc_mcontext.regs[0]); }

/// Once the call has returned, its result stands in place of the first.
inline std::array<long, 4> call_arguments(const ucontext_t& context) noexcept {
  const auto at = [&](unsigned number) { return static_cast<long>(context.uc_mcontext.regs[number]); };
  return {at(0), at(1), at(2), at(3)};
}

inline bool returns_from_mask_change(const ucontext_t& context) noexcept {
  return call_number(context) == SYS_rt_sigprocmask && call_result(context) == 0 && returns_from_call(context);
}

inline bool returns_interrupted(const ucontext_t& context) noexcept {
  return call_result(context) == -EINTR && returns_from_call(context);
}

/// A fault leaves no mark. So any load or store may have had one, or may just be slow.
inline bool may_return_from_fault(const ucontext_t& context) noexcept {
  const a64::Word word = instruction_at(context.uc_mcontext.pc);
  const bool zeroes_line = (word & ~31U) == 0xd50b'7420;  // dc zva
  const bool is_sve_access = (word & 0x9e00'0000) == 0x8400'0000;
  return (word & 0x0a00'0000) == 0x0800'0000 || zeroes_line || is_sve_access;
}
inline bool may_be_in_string_instruction(const ucontext_t& /*context*/) noexcept { return true; }

/// The number of the call that the kernel may have wound `context` back to.
inline std::optional<long> call_to_restart(const ucontext_t& context) noexcept {
  const auto number = call_number(context);
  return number && instruction_at(context.uc_mcontext.pc) == a64::kSystemCall ? std::optional<long>(*number)
                                                                              : std::nullopt;
}

/// For a context that has a `call_to_restart`.
inline void fail_with_eintr(ucontext_t& context) noexcept {
  context.uc_mcontext.pc += a64::kSize;
  context.uc_mcontext.regs[0] = static_cast<Address>(-EINTR);
}

/// For a context that returns from `io_uring_enter`. The ring's descriptor is gone, so the call cannot be made again.
/// It ends as a wait that found nothing, after which liburing waits again.
inline void wait_in_ring_again(ucontext_t& context) noexcept {
  if (call_result(context) == -EINTR) context.uc_mcontext.regs[0] = 0;
}

/// The memory in which the kernel has saved an interrupted thread: the signal's information, the context, the vector
/// registers that do not fit there, and a frame record.
class SignalFrame {
 public:
  SignalFrame(siginfo_t& info, ucontext_t& context) noexcept : info_(&info), context_(&context) {}

  [[nodiscard]] siginfo_t& info() const noexcept { return *info_; }
  [[nodiscard]] ucontext_t& context() const noexcept { return *context_; }
  [[nodiscard]] Address start() const noexcept { return reinterpret_cast<Address>(info_); }
  [[nodiscard]] Address interrupted_sp() const noexcept { return context_->uc_mcontext.sp; }

  [[nodiscard]] Address frame_record() const noexcept {
    const extra_context* extra = find_extra();
    return std::max(reinterpret_cast<Address>(context_ + 1),
                    extra != nullptr ? Address{extra->datap + extra->size} : 0);
  }

  /// Where it would start if the kernel had put it below `top`.
  [[nodiscard]] Address start_below(Address top) const noexcept { return (top & ~Address{15}) - size(); }

  /// `new_start` is from `start_below`, on another stack.
  void move_to(Address new_start) noexcept {
    const Address distance = new_start - start();
    __builtin_memcpy(reinterpret_cast<void*>(new_start), info_, size());
    info_ = reinterpret_cast<siginfo_t*>(new_start);
    context_ = reinterpret_cast<ucontext_t*>(new_start + kContextInFrame);
    if (extra_context* extra = find_extra()) extra->datap += distance;
  }

 private:
  [[nodiscard]] Address size() const noexcept { return frame_record() + 2 * unwind::kWord - start(); }

  [[nodiscard]] extra_context* find_extra() const noexcept {
    auto& records = context_->uc_mcontext.__reserved;
    for (std::size_t at = 0; at + sizeof(extra_context) <= sizeof records;) {
      auto* record = reinterpret_cast<extra_context*>(&records[at]);
      if (record->head.magic == EXTRA_MAGIC) return record;
      if (record->head.size == 0) break;
      at += record->head.size;
    }
    return nullptr;
  }

  siginfo_t* info_;
  ucontext_t* context_;
};

/// Sets `mask`, and starts `handler` on the frame of `context` as the kernel would have.
[[noreturn]] inline void stacktap_enter_handler(int signal, siginfo_t* info, ucontext_t* context,
                                                void (*handler)(int, siginfo_t*, void*), std::uint64_t mask,
                                                void* returns_to) noexcept {
  stacktap_enter_frame(signal, info, context, handler, mask, returns_to, SignalFrame(*info, *context).frame_record());
}

}  // namespace stacktap::agent

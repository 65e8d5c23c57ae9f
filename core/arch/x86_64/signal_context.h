// What a signal's frame says of the interrupted thread, and changes to it. Async-signal-safe.
#pragma once

#include <sys/ucontext.h>

#include <array>
#include <optional>

#include "core/arch/native/machine.h"
#include "core/arch/native/system_call_site.h"

#pragma GCC visibility push(hidden)
extern "C" {
/// Sets `mask`, and starts `handler` on the frame of `context` as the kernel would have. The frame has `returns_to`.
[[noreturn]] void stacktap_enter_handler(int signal, siginfo_t* info, ucontext_t* context,
                                         void (*handler)(int, siginfo_t*, void*), std::uint64_t mask, void* returns_to);
/// The first of `kRelayEntries` signal handlers. Each jumps to `stacktap_relay`, with its index as the fourth argument.
void stacktap_relay_entries();
void stacktap_wait_in_ring_again();
}
#pragma GCC visibility pop

namespace stacktap::agent {

// As in signals.S.
inline constexpr std::size_t kRelayEntries = 128;
inline constexpr Address kRelayEntrySize = 16;

/// From the stack pointer of a handler's caller, if that is the kernel, to the context.
inline constexpr Address kContextInFrame = 0;
/// Whether `call_to_restart` can tell a call that was wound back from one that is about to be made.
inline constexpr bool kShowsRestarts = true;
/// Whether `call_arguments` still has the first once the call has returned.
inline constexpr bool kKeepsFirstArgument = true;

/// The last thing that a handler of the agent's does.
inline void mark_signal_return() noexcept {}

/// `syscall` leaves the address after it in RCX. The call's number is gone by then, but its arguments are not.
inline bool returns_from_call(const ucontext_t& context) noexcept {
  const auto& registers = context.uc_mcontext.gregs;
  return registers[REG_RCX] == registers[REG_RIP];
}

inline long call_result(const ucontext_t& context) noexcept { return context.uc_mcontext.gregs[REG_RAX]; }

inline std::array<long, 4> call_arguments(const ucontext_t& context) noexcept {
  const auto& registers = context.uc_mcontext.gregs;
  return {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX], registers[REG_R10]};
}

/// The number of the call that `context` returns from, if the code shows it.
inline std::optional<int> call_number(const ucontext_t& context) noexcept {
  const auto end = static_cast<Address>(context.uc_mcontext.gregs[REG_RIP]);
  const Address start = end - sizeof(SystemCallSite);
  if (!is_readable(start) || !is_readable(end - 1)) return std::nullopt;
  return system_call_number(*reinterpret_cast<const SystemCallSite*>(start));
}

inline bool returns_from_mask_change(const ucontext_t& context) noexcept {
  const auto [how, set, previous, size] = call_arguments(context);
  return returns_from_call(context) && call_result(context) == 0 && size == 8 &&
         (how == SIG_UNBLOCK || how == SIG_SETMASK);
}

inline bool returns_interrupted(const ucontext_t& context) noexcept {
  return returns_from_call(context) && call_result(context) == -EINTR;
}

/// A fault sets the resume flag. So does an interrupt in the middle of a string instruction.
inline bool may_return_from_fault(const ucontext_t& context) noexcept {
  constexpr greg_t kResumeFlag = 1 << 16;
  return (context.uc_mcontext.gregs[REG_EFL] & kResumeFlag) != 0;
}

inline bool may_be_in_string_instruction(const ucontext_t& context) noexcept {
  constexpr std::uint8_t kRepeat = 0xf3;
  const auto pc = static_cast<Address>(context.uc_mcontext.gregs[REG_RIP]);
  return !is_readable(pc) || *reinterpret_cast<const std::uint8_t*>(pc) == kRepeat;
}

/// The number of the call that the kernel has wound `context` back to. `syscall` also leaves the flags in R11.
inline std::optional<long> call_to_restart(const ucontext_t& context) noexcept {
  constexpr greg_t kSyscallSize = 2;
  const auto& registers = context.uc_mcontext.gregs;
  if (registers[REG_RCX] != registers[REG_RIP] + kSyscallSize || registers[REG_R11] != registers[REG_EFL]) return {};
  return registers[REG_RAX];
}

/// For a context that has a `call_to_restart`.
inline void fail_with_eintr(ucontext_t& context) noexcept {
  auto& registers = context.uc_mcontext.gregs;
  registers[REG_RIP] = registers[REG_RCX];
  registers[REG_RAX] = -EINTR;
}

/// For a context that returns from `io_uring_enter`: the call is made again with nothing to submit, and then returns.
inline void wait_in_ring_again(ucontext_t& context) noexcept {
  context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(&stacktap_wait_in_ring_again);
}

/// The memory in which the kernel has saved an interrupted thread: from the handler's return address up to the end of
/// the vector registers.
class SignalFrame {
 public:
  SignalFrame(siginfo_t& info, ucontext_t& context) noexcept : info_(&info), context_(&context) {}

  [[nodiscard]] siginfo_t& info() const noexcept { return *info_; }
  [[nodiscard]] ucontext_t& context() const noexcept { return *context_; }
  [[nodiscard]] Address start() const noexcept { return reinterpret_cast<Address>(context_) - unwind::kWord; }
  [[nodiscard]] Address interrupted_sp() const noexcept { return context_->uc_mcontext.gregs[REG_RSP]; }

  /// Where it would start if the kernel had put it below `top`.
  [[nodiscard]] Address start_below(Address top) const noexcept {
    constexpr Address kAlignment = 64;
    return ((top - vector_size()) & ~(kAlignment - 1)) - (vectors() - start());
  }

  /// `new_start` is from `start_below`, on another stack.
  void move_to(Address new_start) noexcept {
    const Address distance = new_start - start();
    const Address new_vectors = vectors() + distance;
    __builtin_memcpy(reinterpret_cast<void*>(new_start), reinterpret_cast<void*>(start()),
                     vectors() + vector_size() - start());
    info_ = reinterpret_cast<siginfo_t*>(reinterpret_cast<Address>(info_) + distance);
    context_ = reinterpret_cast<ucontext_t*>(new_start + unwind::kWord);
    context_->uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(new_vectors);
  }

 private:
  [[nodiscard]] Address vectors() const noexcept { return reinterpret_cast<Address>(context_->uc_mcontext.fpregs); }

  [[nodiscard]] Address vector_size() const noexcept {
    const auto& end_of_legacy_part = *reinterpret_cast<const _fpx_sw_bytes*>(vectors() + 464);
    return end_of_legacy_part.magic1 == FP_XSTATE_MAGIC1 ? end_of_legacy_part.extended_size : sizeof(_libc_fpstate);
  }

  siginfo_t* info_;
  ucontext_t* context_;
};

}  // namespace stacktap::agent

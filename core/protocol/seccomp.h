// The system calls that stacktap makes inside a target, and what a seccomp filter would do to them.
#pragma once

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <bit>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <span>
#include <string_view>

#include "core/arch/native/platform.h"
#include "core/arch/native/system_calls.h"

namespace stacktap::seccomp {

enum Purpose : std::uint8_t {
  kSampling = 1U << 0U,     ///< The handler and the hooks.
  kLoading = 1U << 1U,      ///< Loading the agent, and following a program through `exec`.
  kService = 1U << 2U,      ///< The service thread.
  kFromMemory = 1U << 3U,   ///< Loading the agent where its file cannot be seen.
  kOldSampling = 1U << 4U,  ///< Finding modules before glibc 2.35.
  kOldLoading = 1U << 5U,   ///< Loading the agent, and libpthread, before glibc 2.35.
};

struct Call {
  std::string_view name;
  long number;
  std::uint8_t purposes;
  /// As the agent passes them, where filters commonly look; otherwise such that making the call changes nothing.
  std::array<long, 6> arguments{};
};

#define STACKTAP_CALL(name, ...) \
  Call { #name, SYS_##name, __VA_ARGS__ }
inline constexpr long kThreadFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                                     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
/// With those that glibc makes on the agent's behalf. `exit` is last, since a trial of the calls ends with it.
inline constexpr std::array kCalls{
    STACKTAP_CALL(rt_sigreturn, kSampling),
    STACKTAP_CALL(rt_sigprocmask, kSampling, {SIG_SETMASK, 0, 0, 8}),
    STACKTAP_CALL(rt_sigaction, kSampling, {SIGURG, 0, 0, 8}),
    STACKTAP_CALL(rt_sigpending, kSampling),
    STACKTAP_CALL(rt_sigtimedwait, kSampling),
    STACKTAP_CALL(sigaltstack, kSampling),
    STACKTAP_CALL(clock_gettime, kSampling, {-2}),
    STACKTAP_CALL(clock_gettime, kSampling, {CLOCK_PROCESS_CPUTIME_ID}),
    STACKTAP_CALL(timer_create, kSampling, {-2, 1}),
    STACKTAP_CALL(timer_settime, kSampling, {-1}),
    STACKTAP_CALL(timer_delete, kSampling, {-1}),
    STACKTAP_CALL(kill, kSampling),
    STACKTAP_CALL(tgkill, kSampling),
    STACKTAP_CALL(rt_sigqueueinfo, kSampling),
    STACKTAP_CALL(rt_tgsigqueueinfo, kSampling),
    STACKTAP_CALL(getpid, kSampling),
    STACKTAP_CALL(getppid, kSampling),
    STACKTAP_CALL(gettid, kSampling),
    STACKTAP_CALL(getcwd, kSampling),
    STACKTAP_CALL(prctl, kSampling, {PR_GET_NAME}),
    STACKTAP_CALL(mmap, kSampling,
                  {0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1}),
    STACKTAP_CALL(mprotect, kSampling, {0, 0, PROT_NONE}),
    STACKTAP_CALL(munmap, kSampling),
    STACKTAP_CALL(futex, kSampling, {0, FUTEX_WAIT}),
    STACKTAP_CALL(sched_yield, kSampling),
    STACKTAP_CALL(newfstatat, kSampling, {AT_FDCWD}),
    STACKTAP_CALL(openat, kLoading | kService, {AT_FDCWD, 0, O_RDONLY | O_CLOEXEC}),
    STACKTAP_CALL(read, kLoading | kService, {-1}),
    STACKTAP_CALL(pread64, kLoading, {-1}),
    STACKTAP_CALL(pwrite64, kLoading, {-1}),
    STACKTAP_CALL(futex, kLoading, {0, FUTEX_WAKE_OP_PRIVATE}),
    STACKTAP_CALL(close, kLoading, {-1}),
    STACKTAP_CALL(getxattr, kLoading),
    STACKTAP_CALL(prlimit64, kLoading),
    STACKTAP_CALL(prctl, kLoading, {PR_SET_PTRACER, -2}),
    STACKTAP_CALL(getuid, kLoading),
    STACKTAP_CALL(geteuid, kLoading),
    STACKTAP_CALL(getgid, kLoading),
    STACKTAP_CALL(getegid, kLoading),
    STACKTAP_CALL(fcntl, kLoading, {-1, F_GET_SEALS}),
    STACKTAP_CALL(mmap, kLoading, {0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE, -1}),
    STACKTAP_CALL(mmap, kLoading, {0, 0, PROT_READ | PROT_WRITE, MAP_SHARED, -1}),
    STACKTAP_CALL(mprotect, kLoading, {0, 0, PROT_READ | PROT_WRITE}),
    STACKTAP_CALL(madvise, kLoading, {0, 0, MADV_DONTDUMP}),
    STACKTAP_CALL(brk, kLoading),
    STACKTAP_CALL(socket, kLoading, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC}),
    STACKTAP_CALL(connect, kLoading, {-1}),
    STACKTAP_CALL(setsockopt, kLoading, {-1, SOL_SOCKET, SO_RCVTIMEO}),
    STACKTAP_CALL(sendmsg, kLoading, {-1}),
    STACKTAP_CALL(recvmsg, kLoading, {-1}),
    STACKTAP_CALL(clone3, kService),
    STACKTAP_CALL(clone, kService, {kThreadFlags, 0, 0, 0, -1}),
    STACKTAP_CALL(rseq, kService),
    STACKTAP_CALL(set_robust_list, kLoading | kService),
    STACKTAP_CALL(close_range, kService, {-1, 0, CLOSE_RANGE_UNSHARE}),
    STACKTAP_CALL(prctl, kService, {PR_SET_NAME}),
    STACKTAP_CALL(socketpair, kService, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC}),
    STACKTAP_CALL(bind, kService, {-1}),
    STACKTAP_CALL(listen, kService, {-1}),
    STACKTAP_CALL(accept4, kService, {-1}),
    STACKTAP_CALL(getsockopt, kService, {-1, SOL_SOCKET, SO_PEERCRED}),
    STACKTAP_CALL(restart_syscall, kService),
    STACKTAP_CALL(memfd_create, kFromMemory),
    STACKTAP_CALL(write, kFromMemory, {-1}),
    STACKTAP_CALL(process_vm_readv, kOldSampling),
    STACKTAP_CALL(lseek, kOldLoading, {-1}),
    STACKTAP_NATIVE_CALLS,
    STACKTAP_CALL(set_tid_address, kOldLoading),
    STACKTAP_CALL(getrandom, kService),
    STACKTAP_CALL(fstat, kService, {-1}),
    STACKTAP_CALL(exit, kService),
};
#undef STACKTAP_CALL

/// The classic BPF machine, as far as the kernel allows it in a seccomp filter.
class FilterRun {
 public:
  explicit constexpr FilterRun(const Call& call) noexcept {
    seccomp_data data{.nr = static_cast<int>(call.number), .arch = kAuditArchitecture};
    for (std::size_t i = 0; i < call.arguments.size(); ++i)
      data.args[i] = static_cast<std::uint64_t>(call.arguments[i]);
    input_ = std::bit_cast<decltype(input_)>(data);
  }

  /// The filter's answer. A filter that the kernel would reject gives SECCOMP_RET_KILL_PROCESS.
  constexpr std::uint32_t run(std::span<const sock_filter> filter) noexcept {
    for (std::size_t next = 0; next < filter.size();) {
      const sock_filter& instruction = filter[next++];
      const std::uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? x_ : instruction.k;
      switch (BPF_CLASS(instruction.code)) {
        case BPF_RET:
          return BPF_RVAL(instruction.code) == BPF_A ? a_ : instruction.k;
        case BPF_JMP:
          next += jump(instruction, operand);
          break;
        case BPF_LD:
          a_ = load(instruction);
          break;
        case BPF_LDX:
          x_ = load(instruction);
          break;
        case BPF_ST:
          memory_[instruction.k % BPF_MEMWORDS] = a_;
          break;
        case BPF_STX:
          memory_[instruction.k % BPF_MEMWORDS] = x_;
          break;
        case BPF_ALU:
          if (BPF_OP(instruction.code) == BPF_DIV && operand == 0) return SECCOMP_RET_KILL_THREAD;
          a_ = compute(BPF_OP(instruction.code), operand);
          break;
        default:
          BPF_MISCOP(instruction.code) == BPF_TAX ? x_ = a_ : a_ = x_;
      }
    }
    return SECCOMP_RET_KILL_PROCESS;
  }

 private:
  [[nodiscard]] constexpr std::uint32_t load(const sock_filter& instruction) const noexcept {
    switch (BPF_MODE(instruction.code)) {
      case BPF_ABS:
        return input_[instruction.k / 4 % input_.size()];
      case BPF_MEM:
        return memory_[instruction.k % BPF_MEMWORDS];
      case BPF_LEN:
        return sizeof(seccomp_data);
      default:
        return instruction.k;
    }
  }

  [[nodiscard]] constexpr std::uint32_t jump(const sock_filter& instruction, std::uint32_t operand) const noexcept {
    switch (BPF_OP(instruction.code)) {
      case BPF_JEQ:
        return a_ == operand ? instruction.jt : instruction.jf;
      case BPF_JGT:
        return a_ > operand ? instruction.jt : instruction.jf;
      case BPF_JGE:
        return a_ >= operand ? instruction.jt : instruction.jf;
      case BPF_JSET:
        return (a_ & operand) != 0 ? instruction.jt : instruction.jf;
      default:
        return instruction.k;
    }
  }

  [[nodiscard]] constexpr std::uint32_t compute(unsigned operation, std::uint32_t operand) const noexcept {
    switch (operation) {
      case BPF_ADD:
        return a_ + operand;
      case BPF_SUB:
        return a_ - operand;
      case BPF_MUL:
        return a_ * operand;
      case BPF_DIV:
        return a_ / operand;
      case BPF_OR:
        return a_ | operand;
      case BPF_AND:
        return a_ & operand;
      case BPF_XOR:
        return a_ ^ operand;
      case BPF_LSH:
        return a_ << (operand % 32);
      case BPF_RSH:
        return a_ >> (operand % 32);
      default:
        return -a_;
    }
  }

  std::array<std::uint32_t, sizeof(seccomp_data) / 4> input_{};
  std::array<std::uint32_t, BPF_MEMWORDS> memory_{};
  std::uint32_t a_ = 0;
  std::uint32_t x_ = 0;
};

/// The first call for any of `purposes` that `filter` would answer by killing, trapping or calling in a supervisor;
/// null if there is none. An error is harmless, except from the calls that return from a handler and restore a mask.
[[nodiscard]] constexpr const Call* first_harmful_call(std::span<const sock_filter> filter,
                                                       unsigned purposes) noexcept {
  for (const Call& call : kCalls) {
    if ((call.purposes & purposes) == 0) continue;
    const std::uint32_t action = FilterRun(call).run(filter) & SECCOMP_RET_ACTION_FULL;
    const bool may_fail = call.number != SYS_rt_sigreturn && call.number != SYS_rt_sigprocmask;
    if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && (action != SECCOMP_RET_ERRNO || !may_fail)) {
      return &call;
    }
  }
  return nullptr;
}

}  // namespace stacktap::seccomp

#include "attach/inject/tracee.h"

#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>

#include "record/remote/program_watch.h"
#include "record/remote/restartable_sequences.h"
#include "record/system/clock.h"

namespace stacktap {
namespace {

/// A stop mostly comes sooner than an idle CPU wakes up, and the thread would wait for that too.
constexpr std::uint64_t kLongestSpin = 60'000;

/// False if none comes soon. A Deadline keeps it blocked.
bool await_child_signal() {
  constexpr timespec kSoon{.tv_nsec = 20'000'000};
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGCHLD);
  return sigtimedwait(&only, nullptr, &kSoon) == SIGCHLD;
}

}  // namespace

Deadline::Deadline() {
  sigset_t only_alarm;
  sigfillset(&only_alarm);
  sigdelset(&only_alarm, SIGALRM);
  sigprocmask(SIG_SETMASK, &only_alarm, nullptr);
  for (const int needed : {SIGALRM, SIGCHLD}) static_cast<void>(signal(needed, SIG_DFL));
  alarm(kSeconds);
}

bool has_tracee() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | WNOHANG | __WALL) == 0;
}

Tracee::Tracee(pid_t tid, const Trampoline& trampoline) : tid_(tid), trampoline_(trampoline), before_(tid) {
  // With this option a system call stop is no valid signal, so the kernel sends none if the tracer dies in one.
  if (ptrace(PTRACE_SEIZE, tid, nullptr, PTRACE_O_TRACESYSGOOD) != 0) return;
  seized_ = true;
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  wait();
}

Tracee::~Tracee() {
  if (stop_ != Stop::ended) prepare_release(tid_, registers_, signal_);
  if (!seized_ || ptrace(PTRACE_DETACH, tid_, nullptr, static_cast<long>(signal_)) == 0) return;
  // It was killed. If that was for another thread's `exec`, the exec waits until its tracer has reaped it.
  siginfo_t info{};
  const proc::Status status(tid_);
  if (status.exists() && status.text("Tgid") != status.text("Pid"))
    waitid(P_PID, static_cast<id_t>(tid_), &info, WEXITED | __WALL);
}

void Tracee::set_registers(const ThreadRegisters& registers) {
  registers_ = registers;
  if (!write_registers(tid_, registers_)) stop_ = Stop::ended;
}

void Tracee::run_to_next_stop() {
  ptrace(PTRACE_SYSCALL, tid_, nullptr, static_cast<long>(signal_));
  wait();
}

void Tracee::wait() {
  siginfo_t info{};
  stop_ = Stop::ended;
  signal_ = 0;
  // Collecting the status would clear the stop's signal, which would then be lost with the tracer.
  for (const std::uint64_t start = now();;) {
    if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL) != 0) return;
    if (info.si_pid != 0) break;
    if (now() - start < kLongestSpin) continue;
    // A thread that was seized during its `exec` has another id by then, and misses the request to stop.
    if (!await_child_signal() && is_address_space_gone(trampoline_.process().memory_file())) return;
  }
  tid_ = info.si_pid;  // A thread that calls `exec` takes the process's id.
  if (info.si_code != CLD_TRAPPED || !read_registers(tid_, before_, registers_)) return;

  constexpr int kSystemCallMark = 0x80;
  const int signal = info.si_status & 0xff;
  if (signal == (SIGTRAP | kSystemCallMark)) {
    stop_ = Stop::system_call;
    return;
  }
  if (info.si_status >> 8 == PTRACE_EVENT_STOP) {
    stop_ = signal == SIGTRAP ? Stop::interrupted : Stop::job_control;
  } else {
    stop_ = Stop::signal;
    signal_ = signal;
  }
  if (ThreadRegisters repaired = registers_; trampoline_.repair_call(tid_, repaired)) set_registers(repaired);
}

bool Tracee::in_restartable_sequence(RemoteProcess& process) const {
  const Address pc = unwind_registers(registers_).pc();
  __ptrace_rseq_configuration registered{};
  // The request came with Linux 5.13.
  if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid_, sizeof registered, &registered) < 0)
    return errno == EIO && may_be_in_restartable_sequence(process, pc);
  Address current = 0;
  rseq_cs sequence{};
  return process.read(registered.rseq_abi_pointer + offsetof(rseq, rseq_cs), writable_bytes_of(current)) &&
         process.read(current, writable_bytes_of(sequence)) && pc - sequence.start_ip < sequence.post_commit_offset;
}

std::optional<std::vector<std::vector<sock_filter>>> Tracee::seccomp_filters() const {
  std::vector<std::vector<sock_filter>> filters;
  for (;;) {
    std::vector<sock_filter> filter(BPF_MAXINSNS);
    const long size = ptrace(PTRACE_SECCOMP_GET_FILTER, tid_, filters.size(), filter.data());
    if (size < 0) return errno == ENOENT ? std::optional(filters) : std::nullopt;
    filter.resize(static_cast<std::size_t>(size));
    filters.push_back(std::move(filter));
  }
}

}  // namespace stacktap

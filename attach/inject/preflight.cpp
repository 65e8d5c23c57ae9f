#include "attach/inject/preflight.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>

#include <algorithm>

#include "core/arch/native/platform.h"
#include "core/protocol/program_file.h"
#include "record/remote/remote_process.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

constexpr pid_t kThreadDaemon = 2;  // The parent of every kernel thread.

Standing standing_towards(pid_t tid) {
  const proc::Status ours(getpid());
  const proc::Status theirs(tid);
  const auto all_are = [&](std::string_view field, std::uint64_t id) {
    return std::ranges::all_of(theirs.numbers(field), [id](std::uint64_t value) { return value == id; });
  };
  struct stat memory {};  // The kernel gives a non-dumpable process's files to root.
  stat(proc::path(tid, "mem").c_str(), &memory);
  const auto user = static_cast<uid_t>(theirs.number("Uid"));
  return {.same_user = all_are("Uid", geteuid()) && all_are("Gid", getegid()),
          .target_user = user,
          .is_root = geteuid() == 0,
          .has_ptrace_capability = has_ptrace_capability(),
          .dumpable = memory.st_uid == user,
          .has_more_capabilities = (theirs.number("CapPrm", 16) & ~ours.number("CapEff", 16)) != 0,
          .yama_scope = yama_scope()};
}

Obstacle statically_linked() {
  return {"it is statically linked", "The agent needs a program that is linked dynamically against glibc"};
}

/// Empty if launching would meet the same denial.
std::string_view way_by_launching(Access access, int yama_scope) {
  if (access == Access::agent) return kLaunchInstead;
  if (access == Access::perf_events) return "Launch it with `stacktap run --outside -- COMMAND`";
  return access == Access::stops && yama_scope <= 1 ? "Launch it with `stacktap run --outside=stops -- COMMAND`" : "";
}

std::optional<Obstacle> obstacle_in_program(pid_t pid, pid_t tid) {
  RemoteProcess process(pid);
  const bool in_vfork = syscall(SYS_kcmp, tid, proc::Status(tid).number("PPid"), KCMP_VM, 0, 0) == 0;
  if (in_vfork || process.program() == nullptr) return between_programs();
  RemoteModule* interpreter = process.module_at(process.auxiliary_value(AT_BASE));
  if (interpreter != nullptr && interpreter->address_of("__dls3") != 0) {  // A stage of musl's loader.
    return Obstacle{"it uses musl, and the agent needs glibc", "Build it against glibc"};
  }
  if (process.libc() == nullptr && process.auxiliary_value(AT_BASE) == 0 && process.loader() == nullptr) {
    return statically_linked();
  }
  if (process.libc() == nullptr && !process.program()->mentions("libc.so.6") &&
      process.program()->address_of("_rtld_global") == 0) {
    return Obstacle{"it does not use the C library", "The agent needs a program that is linked against glibc"};
  }
  if (process.libc() == nullptr || process.loader() == nullptr) return between_programs();
  if (process.libc()->address_of("renameat2") == 0) {  // It came with 2.28.
    return Obstacle{"its glibc is too old: the agent needs 2.28 or later", "Run it on a newer glibc"};
  }
  return std::nullopt;
}

}  // namespace

Obstacle between_programs() {
  return {"it is between programs, or has not loaded glibc",
          fmt::format("Try again once it has started. Or: {}", kLaunchInstead), true};
}

Obstacle explain_denial(const Standing& standing, Access access) {
  const int scope = access == Access::perf_events ? 0 : standing.yama_scope;
  const std::string launch(way_by_launching(access, scope));
  const auto or_launch = [&](const std::string& first) { return launch.empty() ? first : first + ". Or: " + launch; };
  if (scope >= 3) {
    return {"permission denied: Yama forbids ptrace to everyone until a reboot (kernel.yama.ptrace_scope is 3)",
            launch.empty() ? "Boot with a lower setting" : launch};
  }
  if (standing.is_root && !standing.has_ptrace_capability) {
    return {"permission denied: this root lacks the capability CAP_SYS_PTRACE",
            or_launch(fmt::format("Add it, as with `docker run --cap-add SYS_PTRACE`{}",
                                  scope == 0 ? ", or run stacktap as the process's user" : ""))};
  }
  if (!standing.same_user && !standing.has_ptrace_capability) {
    return {fmt::format("permission denied: it belongs to another user or group (uid {})", standing.target_user),
            or_launch(scope == 0 ? "Run stacktap as that user, or as root" : "Run stacktap as root")};
  }
  if (!standing.dumpable && !standing.has_ptrace_capability) {
    return {"permission denied: it is non-dumpable, as a process is after changing its user or asking for it",
            or_launch("Run stacktap as root")};
  }
  if (standing.has_more_capabilities && !standing.has_ptrace_capability) {
    return {
        "permission denied: it has capabilities that stacktap lacks, so tracing it takes the capability CAP_SYS_PTRACE",
        or_launch("Run stacktap as root")};
  }
  if (scope > 0 && !standing.has_ptrace_capability) {
    return {fmt::format("permission denied: Yama forbids attaching (kernel.yama.ptrace_scope is {})", scope),
            or_launch("Run stacktap as root, or allow it with `sudo sysctl kernel.yama.ptrace_scope=0`")};
  }
  return {"permission denied by a security module, or because it is in a user namespace above this one",
          launch.empty() ? "See the kernel's log, or run stacktap in the process's user namespace" : launch};
}

namespace {

std::optional<Obstacle> obstacle_if_ended(pid_t pid) {
  pid_t tid = proc::living_thread(pid);
  // A thread that calls `exec` takes the first thread's id, and a look at that moment finds neither.
  for (int looks = 0; tid == 0 && looks < 2; ++looks) tid = proc::living_thread(pid);
  if (tid == 0 && proc::Status(pid).exists()) {
    return Obstacle{"it is a zombie: it has ended, and its parent has not waited for it yet",
                    "Next time, launch it with `stacktap run -- COMMAND`"};
  }
  if (tid == 0) return Obstacle{"it has ended", "Next time, launch it with `stacktap run -- COMMAND`"};
  return std::nullopt;
}

std::optional<Obstacle> obstacle_to_access(pid_t pid, Access access) {
  if (pid == getpid()) return Obstacle{"it is this stacktap", "Give another process"};
  const pid_t tid = proc::living_thread(pid);
  const proc::Status status(tid);
  if (status.text("VmSize").empty()) {
    const bool is_kernels = pid == kThreadDaemon || status.number("PPid") == kThreadDaemon;
    return is_kernels ? Obstacle{"it is a kernel thread", "Use perf for the kernel"} : between_programs();
  }
  const bool traces = access == Access::agent || access == Access::stops;
  if (const auto tracer = static_cast<pid_t>(status.number("TracerPid")); tracer != 0 && traces) {
    return Obstacle{fmt::format("it is already traced by process {}", describe_process(tracer)),
                    fmt::format("Detach that tracer, wait for it, or give --outside. Or: {}", kLaunchInstead),
                    !proc::Status(tracer).exists() || proc::name_of(tracer) == proc::name_of(getpid())};
  }
  // A perf event takes the same rights as reading the mappings, which Yama does not restrict.
  if (!(access != Access::perf_events ? Fd::open(proc::path(tid, "mem"), O_RDWR) : Fd::open(proc::path(tid, "maps")))) {
    if (errno == ESRCH || errno == ENOENT) return between_programs();
    // More rights would not get the agent into such a program.
    const auto call = [](auto... arguments) { return syscall(arguments...); };
    if (access == Access::agent && kind_of_program(proc::path(tid, "exe").c_str(), call) == ProgramKind::is_static)
      return statically_linked();
    return explain_denial(standing_towards(tid), access);
  }
  Elf64_Ehdr header{};
  const Fd program = Fd::open(proc::path(tid, "exe"));
  if (read(program.get(), &header, sizeof header) == sizeof header && header.e_ident[EI_CLASS] == ELFCLASS32) {
    return Obstacle{"it is a 32-bit program", "Build it for " STACKTAP_ARCHITECTURE ", or use perf"};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Obstacle> obstacle_to_asking(pid_t pid) {
  if (auto obstacle = obstacle_if_ended(pid)) return obstacle;
  if (proc::Status(proc::living_thread(pid)).state() == 'T')
    return Obstacle{"it is stopped", fmt::format("Continue it with `kill -CONT {}`", pid)};
  return std::nullopt;
}

std::optional<Obstacle> obstacle_to_reading(pid_t pid) {
  if (auto obstacle = obstacle_if_ended(pid)) return obstacle;
  return obstacle_to_access(pid, Access::memory);
}

std::optional<Obstacle> obstacle_to_attaching(pid_t pid, bool needs_ptrace) {
  if (auto obstacle = obstacle_to_asking(pid)) return obstacle;
  return obstacle_to_access(pid, needs_ptrace ? Access::stops : Access::perf_events);
}

std::optional<Obstacle> obstacle_to_injecting(pid_t pid) {
  if (auto obstacle = obstacle_to_asking(pid)) return obstacle;
  if (auto obstacle = obstacle_to_access(pid, Access::agent)) return obstacle;
  const pid_t tid = proc::living_thread(pid);
  if (proc::Status(tid).text("x86_Thread_features").find("shstk") != std::string_view::npos) {
    return Obstacle{"it runs with a shadow stack, which forbids borrowing a thread", kLaunchInstead};
  }
  return obstacle_in_program(pid, tid);
}

}  // namespace stacktap

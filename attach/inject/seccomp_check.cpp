#include "attach/inject/seccomp_check.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "attach/inject/libc_calls.h"
#include "core/protocol/seccomp.h"
#include "record/system/batches.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/kernel.h"

namespace stacktap {
namespace {

constexpr std::int64_t kNotReached = std::numeric_limits<std::int64_t>::min();

std::uint64_t filter_count(pid_t id) { return proc::Status(id).number("Seccomp_filters"); }

Obstacle forbids(std::string_view call) {
  return {fmt::format("its seccomp filter does not allow the system call {}, which the agent needs", call),
          "Allow that call in the filter, or launch it with `stacktap run -- COMMAND`, which profiles it until it "
          "installs a filter that forbids sampling"};
}

/// A program that can build a filter holds SECCOMP_RET_ALLOW somewhere, or has libseccomp do it.
bool may_filter_itself(RemoteProcess& process) {
  const std::uint32_t allow = SECCOMP_RET_ALLOW;
  for (const proc::Mapping& mapping : process.mappings()) {
    if (mapping.file_name().starts_with("libseccomp")) return true;
    if (!mapping.readable || process.module_at(mapping.start) != process.program()) continue;
    std::vector<std::byte> bytes(mapping.end - mapping.start);
    if (!process.read(mapping.start, bytes) || memmem(bytes.data(), bytes.size(), &allow, sizeof allow) != nullptr) {
      return true;
    }
  }
  return false;
}

/// Filters are only ever added, and children inherit them. So relatives with as many filters have the same ones, and
/// one of them was started under these, unless each installed its own.
bool shows_that_it_may_clone(RemoteProcess& process, std::uint64_t filters) {
  const pid_t pid = process.pid();
  const auto shares_filters = [filters](pid_t other) { return filter_count(other) == filters; };
  const auto program_of = [](pid_t id) { return proc::read_link(proc::path(id, "exe")); };
  if (shares_filters(getpid()) && proc::namespace_of(pid, "mnt") == proc::namespace_of(getpid(), "mnt")) return true;
  const auto parent = static_cast<pid_t>(proc::Status(pid).number("PPid"));
  if (shares_filters(parent) && program_of(parent) != program_of(pid)) return true;
  const bool has_relative = shares_filters(parent) || std::ranges::any_of(proc::children_of(pid), shares_filters) ||
                            std::ranges::count_if(proc::threads_of(pid), shares_filters) > 1;
  return has_relative && !may_filter_itself(process);
}

/// A limit of one byte is too small for a core file, and is the only one that keeps a dump from a piped handler.
rlimit limit_against_core_dump(pid_t pid) {
  rlimit limit{};
  prlimit(pid, RLIMIT_CORE, nullptr, &limit);
  const rlim_t bytes = std::min<rlim_t>(limit.rlim_max, 1);
  return {bytes, bytes};
}

std::optional<Obstacle> probe(RemoteProcess& process, Borrower& borrower, unsigned purposes) {
  constexpr std::size_t kChildStackSize = 4096;
  std::vector<seccomp::Call> calls{{"wait4", SYS_wait4, 0, {-1, 0, WNOHANG | __WALL}}};
  std::ranges::copy_if(seccomp::kCalls, std::back_inserter(calls), [purposes](const seccomp::Call& call) {
    return (call.purposes & purposes) != 0 && call.number != SYS_rt_sigreturn;
  });
  const LibcCalls libc(process);
  const rlimit no_core = limit_against_core_dump(process.pid());
  const auto compose = [&](Script& script) {
    script.header.results.fill(kNotReached);
    Script::StepId start = 0;
    Script::StepId reap = 0;
    libc.keeping_errors(script, [&] {
      start = script.add_call(libc["clone"], {borrower.run_steps_address(),
                                              script.add_data(std::string(kChildStackSize, '\0')) + kChildStackSize,
                                              CLONE_VM | CLONE_VFORK});
      // The child fills in this step's function, once it has seen that waiting is allowed.
      reap = script.add_call(0, {SYS_wait4, 0, script.address_of(script.header.call.result), __WALL});
      script.send_result(start, script.address_of_argument(reap, 1));
    });
    script.end_list();
    script.set_argument(start, 3, script.address_of_step(script.next_step()));
    script.add_call(libc["syscall"], {SYS_prlimit64, 0, RLIMIT_CORE,
                                      script.add_data({reinterpret_cast<const char*>(&no_core), sizeof no_core})});
    for (std::size_t i = 0; i < calls.size(); ++i) {
      std::array<Address, 6> arguments{static_cast<Address>(calls[i].number)};
      std::copy_n(calls[i].arguments.begin(), arguments.size() - 1, arguments.begin() + 1);
      if (calls[i].number == SYS_restart_syscall) {
        // The child inherits the sleep that was interrupted, and would finish it. A sleep of no time takes its place.
        script.add_call(libc["syscall"], {SYS_clock_nanosleep, CLOCK_MONOTONIC, 0,
                                          script.add_data(std::string(sizeof(timespec), '\0'))});
      }
      script.send_result(script.add_call(libc["syscall"], arguments), script.address_of(script.header.results.at(i)));
      if (i != 0) continue;
      script.send_result(script.add_call(libc["sched_yield"]), script.address_of_step(reap), libc["syscall"]);
    }
  };
  const auto failed = borrower.run(compose, 0, 2 * kSecond);
  if (!failed) return std::nullopt;
  const auto reached =
      static_cast<std::size_t>(std::ranges::find(failed->results, kNotReached) - failed->results.begin());
  return forbids(reached == 0 || reached >= calls.size() ? "clone, prlimit64 or wait4" : calls[reached].name);
}

}  // namespace

std::optional<Obstacle> obstacle_to_trial(const TrialFacts& facts) {
  const auto refuse = [](std::string_view more, std::string_view advice) {
    return Obstacle{fmt::format("it runs under a seccomp filter that only root can read, and that might kill it for "
                                "loading the agent{}",
                                more),
                    fmt::format("Run stacktap as root{}. Or: {}", advice, kLaunchInstead)};
  };
  // Before Linux 5.16, a process that seccomp kills takes all that share its memory with it.
  if (strverscmp(facts.kernel_release.c_str(), "5.16") < 0) {
    return refuse(". Before Linux 5.16, a trial could kill it too", "");
  }
  if (!facts.one_filter_set) return refuse(". Its threads have different filters, so a trial would show nothing", "");
  if (facts.trusted) return std::nullopt;
  if (!facts.shown_to_clone) {
    return refuse("",
                  ", or add --trust-seccomp if you know that the filter lets it start a process, as those of Docker "
                  "and of systemd's @system-service do");
  }
  if (facts.core_pattern.starts_with('@') || (facts.core_pattern.starts_with('|') && !facts.may_limit_core)) {
    return refuse(". A trial that fails would send a dump of its memory to this machine's crash reporter",
                  ", or add --trust-seccomp to accept that");
  }
  return std::nullopt;
}

std::optional<Obstacle> obstacle_in_seccomp(RemoteProcess& process, Borrower& borrower, const SeccompCheck& check) {
  std::map<std::uint64_t, std::vector<pid_t>> threads_by_filters;
  bool is_strict = false;
  using Confined = std::vector<std::pair<pid_t, proc::Status>>;
  const auto find_confined = [pid = process.pid()](std::span<const pid_t> threads) {
    Confined confined;
    for (const pid_t tid : threads) {
      if (proc::Status status(pid, tid); status.number("Seccomp") != 0) confined.emplace_back(tid, std::move(status));
    }
    return confined;
  };
  read_in_batches(proc::threads_of(process.pid()), find_confined, [&](const Confined& confined) {
    for (const auto& [tid, status] : confined) {
      is_strict = is_strict || status.number("Seccomp") == SECCOMP_MODE_STRICT;
      if (!status.ended()) threads_by_filters[status.number("Seccomp_filters")].push_back(tid);
    }
  });
  if (is_strict) return forbids("mmap, or any but read and write");
  if (threads_by_filters.empty()) return std::nullopt;

  const proc::Status ours(getpid());
  bool all_read = (ours.number("CapEff", 16) >> CAP_SYS_ADMIN & 1U) != 0 && ours.number("Seccomp") == 0;
  for (const auto& [count, threads] : threads_by_filters) {
    std::optional<std::vector<std::vector<sock_filter>>> filters;
    if (all_read) borrower.inspect(threads, [&](const Tracee& thread) { filters = thread.seccomp_filters(); });
    all_read = filters.has_value();
    for (const auto& filter : filters.value_or(decltype(filters)::value_type{})) {
      if (const seccomp::Call* call = seccomp::first_harmful_call(filter, check.purposes)) return forbids(call->name);
    }
  }
  if (all_read) return std::nullopt;

  const auto& [filters, threads] = *threads_by_filters.begin();
  const bool uniform = threads_by_filters.size() == 1 && filter_count(proc::living_thread(process.pid())) == filters;
  const TrialFacts facts{.kernel_release = kernel_release(),
                         .core_pattern = proc::read_file("/proc/sys/kernel/core_pattern"),
                         .may_limit_core = limit_against_core_dump(process.pid()).rlim_cur != 0,
                         .one_filter_set = uniform,
                         .shown_to_clone = uniform && shows_that_it_may_clone(process, filters),
                         .trusted = check.trusted};
  if (auto obstacle = obstacle_to_trial(facts)) return obstacle;
  return check.may_probe ? probe(process, borrower, check.purposes) : std::nullopt;
}

}  // namespace stacktap

// The judgements that injection makes on paper.
#include <unistd.h>

#include <catch2/catch.hpp>

#include "attach/inject/preflight.h"
#include "attach/inject/seccomp_check.h"
#include "core/protocol/seccomp.h"
#include "record/remote/restartable_sequences.h"
#include "record/remote/stop_effects.h"
#include "record/system/fd.h"

namespace stacktap {
namespace {

TEST_CASE("a denial is explained by the first thing that stands in the way") {
  const auto [standing, cause] = GENERATE(table<Standing, std::string>({
      {{.yama_scope = 1}, "Yama forbids attaching (kernel.yama.ptrace_scope is 1)"},
      {{.yama_scope = 2}, "ptrace_scope is 2"},
      {{.is_root = true, .has_ptrace_capability = true, .yama_scope = 3}, "until a reboot"},
      {{.same_user = false, .target_user = 33, .yama_scope = 1}, "another user or group (uid 33)"},
      {{.dumpable = false, .yama_scope = 1}, "non-dumpable"},
      {{.same_user = false, .is_root = true}, "lacks the capability CAP_SYS_PTRACE"},
      {{.has_more_capabilities = true}, "capabilities that stacktap lacks"},
      {{.is_root = true, .has_ptrace_capability = true, .yama_scope = 2}, "security module"},
  }));
  const Obstacle obstacle = explain_denial(standing);
  CHECK_THAT(obstacle.cause, Catch::Contains(cause));
  CHECK_THAT(obstacle.way_out, Catch::Contains("LD_PRELOAD"));
}

TEST_CASE("a denial names no way out that would meet the same denial") {
  using Catch::Contains;
  CHECK_THAT(explain_denial({.yama_scope = 1}, Access::memory).way_out, Contains("root") && !Contains("Launch"));
  CHECK_THAT(explain_denial({.yama_scope = 1}, Access::stops).way_out, Contains("run --outside=stops"));
  CHECK_THAT(explain_denial({.yama_scope = 2}, Access::stops).way_out, Contains("root") && !Contains("Launch"));
  CHECK_THAT(explain_denial({.yama_scope = 3}, Access::memory).way_out, !Contains("root") && !Contains("Launch"));
  CHECK_THAT(explain_denial({.same_user = false}).way_out, Contains("that user"));
  CHECK_THAT(explain_denial({.same_user = false, .yama_scope = 1}).way_out, !Contains("that user"));
  // Yama does not restrict perf events.
  CHECK_THAT(explain_denial({.same_user = false, .yama_scope = 3}, Access::perf_events).way_out, Contains("that user"));
}

[[gnu::noinline]] int with_sequence(int number) { return number * 3 + getpid(); }
[[gnu::noinline]] int without_sequence(int number) { return number * 5 + getppid(); }

struct alignas(32) Descriptor {
  std::uint64_t version_and_flags;
  int (*start)(int);
  std::uint64_t size;
  int (*abort)(int);
};
[[gnu::used]] const Descriptor kDescriptor{0, with_sequence, 4, without_sequence};

TEST_CASE("a restartable sequence is found from its descriptor alone") {
  RemoteProcess process(getpid());
  const auto start = reinterpret_cast<Address>(kDescriptor.start);
  CHECK(may_be_in_restartable_sequence(process, start));
  CHECK(may_be_in_restartable_sequence(process, start + 3));
  CHECK(!may_be_in_restartable_sequence(process, start + 4));
  CHECK(!may_be_in_restartable_sequence(process, reinterpret_cast<Address>(kDescriptor.abort)));
}

TEST_CASE("a seccomp trial is made only where it is harmless, and --trust-seccomp is advised only where it helps") {
  const auto [facts, cause, is_waived] = GENERATE(table<TrialFacts, std::string, bool>({
      {{.kernel_release = "5.16.0", .core_pattern = "|/usr/bin/reporter", .shown_to_clone = true}, "", true},
      {{.kernel_release = "5.9.1", .shown_to_clone = true}, "Before Linux 5.16", false},
      {{.kernel_release = "5.15.0-91-generic"}, "Before Linux 5.16", false},
      {{.kernel_release = "10.1", .one_filter_set = false}, "different filters", false},
      {{.kernel_release = "6.1"}, "only root can read", true},
      {{.kernel_release = "6.1", .core_pattern = "|x", .may_limit_core = false, .shown_to_clone = true},
       "crash reporter",
       true},
      {{.kernel_release = "6.16", .core_pattern = "@/run/dumps", .shown_to_clone = true}, "crash reporter", true},
  }));
  const auto obstacle = obstacle_to_trial(facts);
  REQUIRE(obstacle.has_value() == !cause.empty());
  if (obstacle) {
    CHECK_THAT(obstacle->cause, Catch::Contains(cause));
    CHECK((obstacle->way_out.find("--trust-seccomp") != std::string::npos) == is_waived);
  }
  TrialFacts trusted = facts;
  trusted.trusted = true;
  CHECK(obstacle_to_trial(trusted).has_value() == !is_waived);
}

TEST_CASE("what a stop does to a call depends on its descriptor and its size") {
  const Pipe pipe;
  const auto fd = static_cast<std::uint64_t>(pipe.write_end.get());
  const auto effect = [](long number, std::array<std::uint64_t, 6> arguments) {
    return effect_of_stop(getpid(), {number, arguments});
  };
  CHECK(effect(SYS_read, {fd}) == StopEffect::none);
  CHECK(effect(SYS_write, {fd, 0, 4096}) == StopEffect::none);
  CHECK(effect(SYS_write, {fd, 0, 4097}) == StopEffect::short_count);
  CHECK(effect(SYS_writev, {fd}) == StopEffect::unknown);
  CHECK(effect(SYS_epoll_pwait, {}) == StopEffect::restarts_timer);
  CHECK(effect(SYS_recvfrom, {fd, 0, 100, MSG_WAITALL}) == StopEffect::short_count);
  CHECK(effect(SYS_recvmsg, {fd, 0, MSG_WAITALL}) == StopEffect::unknown);
}

TEST_CASE("a filter is harmful if it kills, traps or asks a supervisor for a call that is needed") {
  const auto harmful_call = [](std::uint32_t number, std::uint32_t action, unsigned purposes) {
    const std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                             BPF_STMT(BPF_RET | BPF_K, action),
                                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const seccomp::Call* call = seccomp::first_harmful_call(filter, purposes);
    return std::string(call != nullptr ? call->name : "none");
  };
  for (const std::uint32_t action : {SECCOMP_RET_KILL_THREAD, SECCOMP_RET_TRAP, SECCOMP_RET_USER_NOTIF}) {
    CHECK(harmful_call(SYS_bind, action, seccomp::kService) == "bind");
    CHECK(harmful_call(SYS_bind, action, seccomp::kSampling) == "none");
  }
  CHECK(harmful_call(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS, seccomp::kService) == "none");
  CHECK(harmful_call(SYS_rt_sigprocmask, SECCOMP_RET_ERRNO | EPERM, seccomp::kSampling) == "rt_sigprocmask");
}

TEST_CASE("a filter that divides by zero kills, as in the kernel") {
  const std::array<sock_filter, 2> filter{
      {BPF_STMT(BPF_ALU | BPF_DIV | BPF_X, 0), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  CHECK(seccomp::first_harmful_call(filter, seccomp::kSampling) != nullptr);
}

TEST_CASE("a filter that looks at arguments is given those that the agent passes") {
  const auto only_family = [](std::uint32_t family) {
    const std::array<sock_filter, 6> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 2),
                                             BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, family, 0, 1),
                                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)}};
    return seccomp::first_harmful_call(filter, seccomp::kLoading) == nullptr;
  };
  CHECK(only_family(AF_UNIX));
  CHECK(!only_family(AF_INET));
}

}  // namespace
}  // namespace stacktap

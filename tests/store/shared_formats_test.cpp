// What the agent and the helper both parse: options, tickets, environments and seccomp filters.
#include <string>
#include <thread>
#include <vector>

#include "core/options/settings.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/protocol.h"
#include "core/protocol/seccomp.h"
#include "tests/support/property.h"

namespace stacktap::test {
namespace {

using Texts = std::vector<std::string>;

std::string pick_from(const Texts& texts) { return texts[pick(texts.size())]; }

std::string pieces_of(const Texts& pieces, std::size_t most) {
  std::string text;
  for (std::size_t count = pick(most + 1); count > 0; --count) text += pick_from(pieces);
  return text;
}

TEST_CASE("a time is its number times its unit") {
  check_property([] {
    const Texts units{"ns", "us", "ms", "s", "m", "h", ""};
    const std::array<std::uint64_t, 7> factors{1, 1000, 1'000'000, 1'000'000'000, 60'000'000'000, 3'600'000'000'000, 7};
    const std::size_t unit = pick(units.size());
    const std::uint64_t thousandths = pick(5'000'000);
    const std::string whole = std::to_string(thousandths / 1000);
    const std::string fraction = std::to_string(1000 + thousandths % 1000).substr(1);
    RC_ASSERT(parse_time(whole + units[unit], 7).value() == thousandths / 1000 * factors[unit]);
    RC_ASSERT(parse_time(whole + "." + fraction + units[unit], 7).value() == thousandths * factors[unit] / 1000);
  });
}

TEST_CASE("what is no quantity, or too large for one, is refused") {
  for (const char* text : {"", ".", "ms", "-1", "+1", " 1", "1 ms", "1.2.3", "1e3", "0x10", "4mss", "4MS",
                           "18446744073709551617", "9999999999h"}) {
    INFO(text);
    CHECK_FALSE(parse_time(text, 1));
  }
  CHECK(parse_interval("512k", Unit::bytes) == 512U * 1024);
  CHECK(parse_interval("1.5M", Unit::count) == 1'500'000U);
}

TEST_CASE("a sampling signal is one that faults, job control and glibc do not need") {
  CHECK(parse_signal("SIGPROF") == SIGPROF);
  CHECK(parse_signal("USR1") == SIGUSR1);
  CHECK(parse_signal("23") == SIGURG);
  CHECK(parse_signal("40") == 40);
  for (const char* text : {"", "SIG", "KILL", "SEGV", "0", "9", "11", "32", "33", "59", "65", "40k"}) {
    INFO(text);
    CHECK_FALSE(parse_signal(text));
  }
}

TEST_CASE("the sampling options are picked out of STACKTAP") {
  Plan plan;
  const PlanText text = plan_text_of("output=flat=3,tree,interval=1ms,event=cpu,frames=2k,no-children,signal=PROF");
  REQUIRE(parse_plan(text, plan) == PlanError::none);
  CHECK(plan.interval(Event::cpu) == 1'000'000);
  CHECK(plan.frames == 2000);
  CHECK(plan.signal == SIGPROF);
  CHECK_FALSE(plan.follows_children);
}

TEST_CASE("any settings give an error or a plan within its limits") {
  check_property([] {
    const std::string settings = pieces_of({",event=", ",interval=", ",frames=", ",signal=", ",", "=", "cpu", "alloc",
                                            "wall", "0", "16", "40", "99999999999", ".", "ms", "k", "G", "URG", "\xff"},
                                           8);
    Plan plan;
    if (parse_plan(plan_text_of(settings), plan) != PlanError::none) return;
    RC_ASSERT(plan.frames >= kFewestFrames && plan.frames <= kMostFrames);
    RC_ASSERT(parse_signal(std::to_string(plan.signal)).has_value());
    RC_ASSERT(std::ranges::any_of(plan.intervals, [](auto interval) { return interval != 0; }));
    for (const Event event : plan.events()) RC_ASSERT(plan.interval(event) >= info_of(event).least_interval);
  });
}

TEST_CASE("each interval goes to the first event that can read it") {
  Plan plan;
  REQUIRE(parse_plan(plan_text_of("event=alloc,wall,faults,file=a.json,interval=2ms,64k,5,live"), plan) ==
          PlanError::none);
  CHECK(plan.events().size() == 3);
  CHECK(plan.interval(Event::alloc) == 65536);
  CHECK(plan.interval(Event::wall) == 2'000'000);
  CHECK(plan.interval(Event::cpu) == 2'000'000);
  CHECK(plan.interval(plan.events().back()) == 5);
  CHECK(plan.tracks_live);
  CHECK(parse_plan({.event = "cpu", .interval = "512k"}, plan) == PlanError::interval);
  CHECK(parse_plan({.event = "cpu", .live = true}, plan) == PlanError::live);
  CHECK(parse_plan({.event = "cpu,wall,alloc,lock,cs,faults,cycles"}, plan) == PlanError::too_many_events);
}

TEST_CASE("a ticket survives the environment") {
  check_property([] {
    const auto large = [] { return pick(2) == 0 ? UINT64_MAX : *rc::gen::arbitrary<std::uint64_t>(); };
    const auto small = [] { return pick(2) == 0 ? INT32_MAX : static_cast<std::int32_t>(pick(1U << 22U)); };
    const protocol::Ticket ticket{.root = {large(), small()},
                                  .recorder_pid = small(),
                                  .recorder_fd = small(),
                                  .secret = {large(), large()},
                                  .cpu_at_start = large()};
    const auto variable = ticket.to_variable();
    RC_ASSERT(variable.whole());
    const std::array<char*, 2> environment{const_cast<char*>(variable.c_str()), nullptr};
    const auto parsed = protocol::Ticket::parse(value_in(environment.data(), protocol::kJoinVariable));
    RC_ASSERT(parsed.root.pid_namespace == ticket.root.pid_namespace && parsed.root.pid == ticket.root.pid);
    RC_ASSERT(parsed.recorder_pid == ticket.recorder_pid && parsed.recorder_fd == ticket.recorder_fd);
    RC_ASSERT(parsed.secret == ticket.secret && parsed.cpu_at_start == ticket.cpu_at_start);
  });
}

TEST_CASE("the preload environment adds to the front of two lists, and stays within its size") {
  check_property([] {
    Texts original(pick(6));
    for (std::string& entry : original) {
      entry = pick_from({"LD_PRELOAD=", "ASAN_OPTIONS=", "LD_PRELOAD", "LD_PRELOADED=", "A=", ""}) +
              pieces_of({"a.so", ":", " "}, 3);
    }
    Texts expected = original;
    for (const std::string added : {"LD_PRELOAD=/lib.so", "ASAN_OPTIONS=verify_asan_link_order=0"}) {
      const std::string name = added.substr(0, added.find('=') + 1);
      const auto old = std::ranges::find_if(expected, [&](const auto& entry) { return entry.starts_with(name); });
      old == expected.end() ? expected.push_back(added) : void(old->replace(0, name.size(), added + ":"));
    }
    do expected.emplace_back("TICKET=1");
    while ((expected.size() - original.size()) % 2 != 0);

    std::vector<char*> pointers(original.size() + 1);
    std::ranges::transform(original, pointers.begin(), [](std::string& entry) { return entry.data(); });
    const PreloadEnvironment preload(original.empty() ? nullptr : pointers.data(), "/lib.so", "TICKET=1");
    std::string memory(preload.size() + 64, '#');
    Texts built;
    for (char** entry = preload.build(memory.data()); *entry != nullptr; ++entry) built.emplace_back(*entry);
    RC_ASSERT(built == expected);
    RC_ASSERT(memory.substr(preload.size()) == std::string(64, '#'));
  });
}

using Filter = std::vector<sock_filter>;

sock_filter op(unsigned code, std::size_t operand = 0, std::size_t if_true = 0, std::size_t if_false = 0) {
  return {static_cast<std::uint16_t>(code), static_cast<std::uint8_t>(if_true), static_cast<std::uint8_t>(if_false),
          static_cast<std::uint32_t>(operand)};
}

/// Allows every call but `number`.
Filter filter_for(long number, const Filter& verdict) {
  Filter filter{op(BPF_LD | BPF_ABS), op(BPF_JMP | BPF_JEQ, number, 1), op(BPF_RET, SECCOMP_RET_ALLOW)};
  filter.insert(filter.end(), verdict.begin(), verdict.end());
  return filter;
}

/// `room` is how many instructions a jump may pass over.
sock_filter arbitrary_instruction(std::size_t room) {
  const auto one_of = [](std::initializer_list<unsigned> codes) { return codes.begin()[pick(codes.size())]; };
  const std::size_t constant = pick(2) == 0 ? pick(4) : pick(std::size_t{1} << 32U);
  const unsigned source = one_of({BPF_K, BPF_X});
  const std::array choices{
      op(BPF_LD | BPF_ABS, offsetof(seccomp_data, args) + 4 * pick(12)),
      op(one_of({BPF_LD, BPF_LDX}) | one_of({BPF_IMM, BPF_LEN}), constant),
      op(one_of({BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM, BPF_ST, BPF_STX}), pick(2)),
      op(BPF_ALU | one_of({BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR}) | source, constant),
      op(BPF_ALU | one_of({BPF_LSH | source, BPF_RSH | source, BPF_DIV, BPF_NEG}), 1 + pick(31)),
      op(BPF_MISC | one_of({BPF_TAX, BPF_TXA})),
      op(BPF_JMP | one_of({BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET}) | source, constant, pick(room + 1), pick(room + 1)),
      op(BPF_JMP | BPF_JA, pick(room + 1))};
  return choices[pick(choices.size())];
}

/// The errno that `call` gets under `filter`, which binds only the thread that installs it; -1 if it is rejected.
int errno_from_kernel(Filter filter, const seccomp::Call& call) {
  int error = -1;
  std::thread([&] {
    const sock_fprog program{static_cast<std::uint16_t>(filter.size()), filter.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
      error =
          std::apply([&](auto... values) { return syscall(call.number, values...); }, call.arguments) < 0 ? errno : 0;
    }
  }).join();
  return error;
}

TEST_CASE("the filter interpreter agrees with the kernel") {
  check_property([] {
    Filter body{op(BPF_ST, 0), op(BPF_ST, 1)};
    for (std::size_t left = pick(16); left-- > 0;)
      body.push_back(arbitrary_instruction(std::min<std::size_t>(left, 2)));
    // Hashes the accumulator into an errno of one byte.
    body.insert(body.end(), {op(BPF_ALU | BPF_MUL, 0x9e3779b1), op(BPF_ALU | BPF_RSH, 24),
                             op(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO), op(BPF_RET | BPF_A)});
    seccomp::Call call{.number = SYS_getegid};
    for (long& argument : call.arguments) argument = *rc::gen::arbitrary<long>();
    const Filter filter = filter_for(call.number, body);
    RC_ASSERT(static_cast<int>(seccomp::FilterRun(call).run(filter) - SECCOMP_RET_ERRNO) ==
              errno_from_kernel(filter, call));
  });
}

TEST_CASE("a filter is harmful if it kills or traps a call that is needed") {
  const auto harmed = [](long number, std::uint32_t action, unsigned purposes = seccomp::kSampling) {
    const auto* call = seccomp::first_harmful_call(filter_for(number, {op(BPF_RET, action)}), purposes);
    return call == nullptr ? "" : std::string(call->name);
  };
  CHECK(harmed(SYS_timer_create, SECCOMP_RET_KILL_THREAD) == "timer_create");
  CHECK(harmed(SYS_timer_create, SECCOMP_RET_TRAP) == "timer_create");
  CHECK(harmed(SYS_timer_create, SECCOMP_RET_ERRNO | EPERM).empty());
  CHECK(harmed(SYS_rt_sigreturn, SECCOMP_RET_ERRNO | EPERM) == "rt_sigreturn");
  CHECK(harmed(SYS_listen, SECCOMP_RET_KILL_PROCESS).empty());
  CHECK(harmed(SYS_listen, SECCOMP_RET_KILL_PROCESS, seccomp::kService) == "listen");
}

}  // namespace
}  // namespace stacktap::test

#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "tests/events/measured.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

using Catch::Contains;
using Json = nlohmann::json;

constexpr User kUser = User::unprivileged;

bool has_perf_events() {
  static const bool works = may_count("user");
  return works;
}

#define NEEDS_PERF_EVENTS() SKIP_UNLESS(has_perf_events(), "an ordinary user may not open perf events here")

Arguments fixed(const Arguments& arguments) { return Arguments{target("outside_static")} + arguments; }
Arguments dynamic(const Arguments& arguments) { return Arguments{target("outside_dynamic")} + arguments; }

Json whole_json(const Measured& measured) { return Json::parse(measured.report({"-o", "json"}).out); }

std::uint64_t lost_for(const Json& report, const std::string& reason) {
  for (const Json& loss : report.at("losses")) {
    if (loss.at("reason") == reason) return loss.at("samples");
  }
  return 0;
}

/// Takes "cpu" out of the truth. What a process did before it was attached to is a few milliseconds.
void check_total(Measured& measured, const JsonReport& profile) {
  CHECK(profile.total / 1e9 == Approx(measured.truth.extract("cpu").mapped()).epsilon(0.02).margin(0.03));
}

Outcome without_perf(const Arguments& arguments) {
  return run(Arguments{target("without"), "perf", helper()} + arguments, {.user = kUser});
}

TEST_CASE("a static program is sampled from outside by itself, with the threads that it starts") {
  NEEDS_PERF_EVENTS();
  const WayIn way = GENERATE(WayIn::launched, WayIn::attached);
  Measured measured(fixed({"split", "1.5"}), {.way = way});
  const JsonReport profile = measured.json();
  check_total(measured, profile);
  CHECK(measured.largest_error(profile) < 3);
  CHECK(profile.rooted_share >= 0.99);
  CHECK(profile.share("main") > 0.65);
  CHECK_THAT(profile.notes, Contains("outside_static is sampled from outside: it is statically linked"));
  CHECK(whole_json(measured).at("method") == "outside");
  CHECK_THAT(measured.report({"-o", "flat", "--threads"}).out, Contains("other"));
}

TEST_CASE("the agent is the first choice, and --outside loads nothing") {
  NEEDS_PERF_EVENTS();
  CHECK(whole_json(Measured(dynamic({"split", "0.1"}), {})).at("method") == "agent");
  Process program(dynamic({"split", "60"}), {.user = kUser});
  program.wait_for_output("ready");
  REQUIRE(stacktap({"start", "--outside", program.id()}, {.user = kUser}).status == 0);
  CHECK_THAT(stacktap({"status", program.id()}, {.user = kUser}).out, Contains("running"));
  CHECK(eventually([&] {
    return JsonReport(stacktap({"dump", "-o", "json", program.id()}, {.user = kUser}).out).share("in_new_thread") > 0;
  }));
  CHECK_THAT(read_file("/proc/" + program.id() + "/maps"), !Contains("stacktap.so") && !Contains("memfd"));
  CHECK(Json::parse(stacktap({"stop", "-o", "json", program.id()}, {.user = kUser}).out).at("method") == "outside");
}

TEST_CASE("time in the kernel is measured without a privilege, and has its callers with one") {
  NEEDS_PERF_EVENTS();
  const User user = GENERATE(kUser, User::own);
  Measured measured(fixed({"kernel", "3.6"}), {.user = user});
  const JsonReport profile = measured.json();
  INFO(measured.report({"-o", "summary,flat=6"}).out);
  check_total(measured, profile);
  CHECK(profile.share("in_first_thread") == Approx(0.5).margin(0.04));
  CHECK(profile.share(may_count("kernel", user) ? "in_kernel" : "[kernel]") == Approx(0.5).margin(0.04));
  CHECK(profile.named_share >= 0.99);
}

TEST_CASE("children and the programs that they run are walked, though they are gone by then") {
  NEEDS_PERF_EVENTS();
  const WayIn way = GENERATE(WayIn::launched, WayIn::attached);
  Measured measured(dynamic({"family", "1"}), {.options = {"outside", "interval=1ms"}, .way = way});
  const JsonReport profile = measured.json();
  // Only `run` can wait for a parent that ends, and so learn what its children's last moments cost.
  if (way == WayIn::launched) {
    check_total(measured, profile);
  } else {
    CHECK(profile.total / 1e9 == Approx(measured.truth.at("cpu")).epsilon(0.08));
  }
  CHECK(profile.share("in_child") == Approx(profile.share("in_new_program")).margin(0.06));
  CHECK(profile.share("in_child") + profile.share("in_new_program") > 0.75);
  CHECK(profile.rooted_share >= 0.98);
}

TEST_CASE("the option --no-children leaves children out, and keeps threads") {
  NEEDS_PERF_EVENTS();
  CHECK(Measured(fixed({"family", "0.3"}), {.options = {"no-children"}}).json().share("in_child") == 0);
  CHECK(Measured(fixed({"split", "0.3"}), {.options = {"no-children"}}).json().share("in_new_thread") > 0.1);
}

TEST_CASE("a library that is opened and closed again is named") {
  NEEDS_PERF_EVENTS();
  const JsonReport profile = Measured(dynamic({"plugin", "0.3"}), {.options = {"outside"}}).json();
  CHECK(profile.share("in_plugin") > 0.8);
  CHECK(profile.rooted_share >= 0.98);
}

TEST_CASE("a static child of a dynamic parent makes a mixed profile") {
  NEEDS_PERF_EVENTS();
  const std::string child = target("outside_static") + " split 0.5";
  const std::string spawn = "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)";
  const Arguments command =
      GENERATE_COPY(Arguments{"sh", "-c", child + "; true"}, Arguments{"sh", "-c", "exec " + child},
                    Arguments{"/usr/bin/python3", "-Sc", spawn} + fixed({"split", "0.5"}));
  const Measured measured(command, {});
  const JsonReport profile = measured.json();
  CHECK(profile.functions.at("in_first_thread").total / 1e9 == Approx(0.375).margin(0.075));
  CHECK(whole_json(measured).at("method") == "mixed");
  CHECK_THAT(profile.notes, !Contains("unprofiled"));
}

TEST_CASE("a program in strict seccomp mode is sampled from outside") {
  NEEDS_PERF_EVENTS();
  const Scratch scratch;
  const Outcome launched =
      stacktap(Arguments{"run", "-f", scratch / "p.json", "--"} + dynamic({"strict", "300"}), {.user = kUser});
  CHECK(launched.status == 0);
  CHECK(JsonReport(read_file(scratch / "p.json")).share("in_strict_mode") > 0.6);

  Process program(dynamic({"strict", "1e9"}), {.user = kUser});
  REQUIRE(eventually(
      [&] { return read_file("/proc/" + program.id() + "/status").find("Seccomp:\t1") != std::string::npos; }));
  const JsonReport attached(stacktap({"-d", "0.5", "-o", "json", program.id()}, {.user = kUser}).out);
  CHECK(attached.share("in_strict_mode") > 0.6);
  CHECK_THAT(attached.notes, Contains("seccomp"));
}

TEST_CASE("wall and the counters work from outside") {
  NEEDS_PERF_EVENTS();
  const JsonReport wall = Measured(fixed({"half_asleep", "0.4"}), {.options = {"event=wall"}}).json();
  CHECK(wall.functions.at("asleep").total / 1e9 == Approx(0.4).margin(0.1));
  CHECK(wall.functions.at("in_first_thread").total / 1e9 > 0.35);

  const JsonReport faults = Measured(fixed({"faults", "5000"}), {.options = {"event=page-faults"}}).json();
  CHECK(faults.functions.at("touch_pages").total == Approx(5000).margin(300));
  CHECK(faults.total == Approx(5100).margin(100));
}

TEST_CASE("Node's interpreter, which has no CFI, is walked by its frame pointers") {
  NEEDS_PERF_EVENTS();
  SKIP_UNLESS(run({"node", "-v"}, {.user = kUser}).status == 0, "Node is not installed");
  const std::string script =
      "while (process.cpuUsage().user < 1e6) [1, 2, 3].forEach(() => JSON.stringify(process.env))";
  const std::string way = GENERATE("--outside", "--outside=stops");
  const Scratch scratch;
  REQUIRE(stacktap({"run", way, "-f", scratch / "p.json", "--", "node", "-e", script}, {.user = kUser}).status == 0);
  const JsonReport profile(read_file(scratch / "p.json"));
  CHECK(profile.rooted_share >= 0.95);
  CHECK(profile.share("node::Start") > 0.7);
}

TEST_CASE("the periods of --loop add up") {
  NEEDS_PERF_EVENTS();
  const Scratch scratch;
  const Launch launch{.directory = scratch.path(), .user = kUser};
  REQUIRE(
      stacktap(Arguments{"run", "--loop", "200ms", "-f", "%t.stacktap", "--"} + fixed({"split", "2"}), launch).status ==
      0);
  Arguments files;
  for (const auto& entry : std::filesystem::directory_iterator(scratch.path())) files.push_back(entry.path());
  CHECK(files.size() >= 3);
  const std::string merged = stacktap(Arguments{"report", "-o", "json"} + files).out;
  const JsonReport whole(merged);
  CHECK(whole.total / 1e9 == Approx(2).margin(0.03));
  // A thread that is often preempted spends some percent in the kernel, where this user gets no stacks.
  const double in_both = whole.share("in_first_thread") + whole.share("in_new_thread");
  CHECK(in_both > 0.88);
  CHECK(whole.share("in_first_thread") / in_both == Approx(0.75).margin(0.04));
  CHECK(Json::parse(merged).at("method") == "outside");
}

TEST_CASE("a stack that is deeper than the copy is counted") {
  NEEDS_PERF_EVENTS();
  const Measured measured(fixed({"deep", "0.3"}), {});
  CHECK(measured.json().share("[truncated]") > 0.8);
  CHECK(lost_for(whole_json(measured), "deeper_than_copy") > 50);
  CHECK_THAT(measured.report({}).out, Contains("deeper than the copy"));
}

TEST_CASE("samples that find a ring full are counted, and their time stays in the total") {
  NEEDS_PERF_EVENTS();
  const Scratch scratch;
  Process recorder(
      Arguments{helper(), "run", "-i", "250us", "-f", scratch / "p.json", "--"} + fixed({"split", "1", "wait"}),
      {.directory = scratch.path(), .user = kUser});
  recorder.wait_for_output("ready");
  kill(recorder.pid(), SIGSTOP);
  std::ofstream(scratch / "go").put('\n');
  recorder.wait_for_output("cpu");
  kill(recorder.pid(), SIGCONT);
  REQUIRE(recorder.wait().status == 0);
  const std::string text = read_file(scratch / "p.json");
  const JsonReport profile(text);
  CHECK(profile.total / 1e9 == Approx(1).margin(0.05));
  CHECK(profile.samples + static_cast<double>(lost_for(Json::parse(text), "ring_full")) == Approx(3800).epsilon(0.25));
  CHECK(profile.share("[unsampled]") > 0.5);
}

TEST_CASE("alloc says why it cannot be sampled from outside, and what to use") {
  const Outcome alloc = stacktap(Arguments{"run", "-e", "alloc", "--"} + fixed({"split", "0"}));
  CHECK(alloc.status != 0);
  CHECK_THAT(alloc.err, Contains("statically linked") && Contains("-e page-faults"));
  Process program(fixed({"split", "0", "wait"}));
  program.wait_for_output("ready");
  for (const Arguments& options : {Arguments{}, Arguments{"--outside"}}) {
    const Outcome attached = stacktap(Arguments{"-e", "alloc", "-d", "1", program.id()} + options);
    CHECK(attached.status != 0);
    CHECK_THAT(attached.err, Contains("only the agent's hooks") && Contains("-e page-faults"));
  }
}

TEST_CASE("where perf events are forbidden, each refusal and doctor name --outside=stops") {
  Process program(fixed({"split", "0", "wait"}), {.user = kUser});
  program.wait_for_output("ready");
  for (const Arguments& arguments : {Arguments{"-d", "1", program.id()}, Arguments{"--outside", program.id()},
                                     Arguments{"run", "--"} + fixed({"split", "0"})}) {
    const Outcome refused = without_perf(arguments);
    CHECK(refused.status == 1);
    CHECK_THAT(refused.err, Contains("--outside=stops"));
  }
  CHECK_THAT(without_perf({"doctor", program.id()}).out,
             Contains("no    agent ") && Contains("no    --outside ") && Contains("ok    --outside=stops"));
  NEEDS_PERF_EVENTS();
  const Outcome doctor = stacktap({"doctor", program.id()}, {.user = kUser});
  CHECK(doctor.status == 0);
  CHECK_THAT(doctor.out, Contains("ok    --outside ") && Contains("will be sampled from outside"));
}

TEST_CASE("the option --outside=stops needs no perf events") {
  const Scratch scratch;
  const Arguments options{"run", "--outside=stops", "-f", scratch / "p.json", "--", "sh", "-c"};
  REQUIRE(without_perf(options + Arguments{target("outside_static") + " split 1.5; true"}).status == 0);
  const JsonReport profile(read_file(scratch / "p.json"));
  CHECK(profile.total / 1e9 == Approx(1.5).margin(0.04));
  CHECK(profile.share("in_first_thread") == Approx(0.75).margin(0.04));
  CHECK(profile.share("in_new_thread") == Approx(0.25).margin(0.04));
  CHECK(profile.rooted_share >= 0.98);
}

TEST_CASE("calls that a stop cuts short are finished") {
  const Measured measured(dynamic({"fragile_calls", "0.5"}), {.options = {"outside=stops", "interval=1ms"}});
  CHECK(measured.json().samples > 20);
}

TEST_CASE("killing the helper or its tracer at any moment leaves the target running") {
  const std::string way = GENERATE("--outside=stops", "--outside");
  SKIP_UNLESS(way != "--outside" || has_perf_events(), "an ordinary user may not open perf events here");
  Process program(fixed({"split", "600"}), {.user = kUser});
  program.wait_for_output("ready");
  const auto field_of = [&](const std::string& name) {
    const std::string status = read_file("/proc/" + program.id() + "/status");
    return status.substr(status.find(name + ":\t") + name.size() + 2);
  };
  std::minstd_rand random(Catch::rngSeed());
  for (int round = 0; round < 8; ++round) {
    Process recorder({helper(), way, "-i", "1ms", program.id()}, {.user = kUser});
    // Every other round ends in the middle of a stop, if one can be caught.
    pid_t tracer = 0;
    for (int looks = 0; round % 2 == 1 && way != "--outside" && tracer == 0 && looks < 20'000; ++looks)
      tracer = std::stoi(field_of("TracerPid"));
    if (tracer != 0) kill(tracer, SIGKILL);
    std::this_thread::sleep_for(1ms * (random() % 80));
    kill(recorder.pid(), SIGKILL);
    recorder.wait();
    REQUIRE(
        eventually([&] { return field_of("State").starts_with('R') && field_of("TracerPid").starts_with('0'); }, 5s));
  }
}

TEST_CASE("the option --kernel puts the kernel's frames on the user's stack") {
  SKIP_UNLESS(geteuid() == 0 && may_count("kernel", User::own), "the kernel may not be sampled here");
  const Measured measured(dynamic({"kernel", "0.6"}), {.options = {"kernel"}, .user = User::own});
  CHECK(measured.json().share("vfs_read") == Approx(0.5).margin(0.06));
  CHECK_THAT(
      measured.report({"-o", "collapsed"}).out,
      Catch::Matches(R"([\s\S]*;main;[^\n]*in_kernel;[^\n]*;vfs_read_\[k\];[\s\S]*)") && !Contains("in_kernel_[k]"));
  const Json report = whole_json(measured);
  const auto& functions = report.at("functions");
  const auto read =
      std::ranges::find_if(functions, [](const Json& function) { return function.at("name") == "vfs_read"; });
  CHECK(read->value("language", "") == "kernel");
  const JsonReport own = measured.json({"--mine"});
  CHECK(own.share("vfs_read") == 0);
  CHECK(own.share("in_kernel") == Approx(0.5).margin(0.06));
}

TEST_CASE("the option --kernel says what it needs") {
  SKIP_UNLESS(has_perf_events() && !may_count("kernel"), "an ordinary user may sample the kernel here");
  const Outcome refused = stacktap({"run", "--kernel", "--", "true"}, {.user = kUser});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains("root") && Contains("perf_event_paranoid"));
  if (geteuid() != 0) return;
  const Outcome hidden = run({"setpriv", "--bounding-set=-syslog", helper(), "run", "--kernel", "--", "true"});
  CHECK(hidden.status == 1);
  CHECK_THAT(hidden.err, Contains("CAP_SYSLOG") && Contains("kptr_restrict"));
}

}  // namespace
}  // namespace stacktap::test

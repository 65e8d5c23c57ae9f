// `-e trace` on a program whose path is known.
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>
#include <regex>
#include <sstream>
#include <thread>

#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

using Catch::Contains;

const Arguments kEveryTick{"-e", "trace", "-i", "1ms"};
const Launch kOrdinary{.user = User::unprivileged};

class Traced {
 public:
  /// `way` is launched, preloaded or attached.
  Traced(const Arguments& program, const std::string& way = "launched") {
    if (way == "launched") {
      outcome = stacktap(Arguments{"run", "-f", file} + kEveryTick + Arguments{"--"} + program, kOrdinary);
    } else if (way == "preloaded") {
      outcome =
          run(program, {.environment = {"LD_PRELOAD=" + agent(), "STACKTAP=event=trace,interval=1ms,file=" + file},
                        .user = User::unprivileged});
    } else {
      Process process(program, kOrdinary);
      process.wait_for_output("path_turn");
      REQUIRE(stacktap(Arguments{"start", "-f", file} + kEveryTick + Arguments{process.id()}, kOrdinary).status == 0);
      outcome = process.wait();
    }
    REQUIRE(outcome.status == 0);
    REQUIRE(eventually([&] { return std::filesystem::exists(file); }));
  }

  [[nodiscard]] std::string report(const Arguments& options) const {
    const Outcome shown = stacktap(Arguments{"report", file} + options);
    INFO(shown.err);
    REQUIRE(shown.status == 0);
    return shown.out;
  }

  Scratch scratch;
  std::string file = scratch / "p.stacktap";
  Outcome outcome;
};

/// For each trace in `-o samples`: where its branches went, with a blank after each.
std::vector<std::string> targets_in(const std::string& samples) {
  std::vector<std::string> traces;
  std::istringstream lines(samples);
  bool is_in_trace = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) is_in_trace = false;
    if (!line.starts_with('\t') || !line.ends_with(':')) continue;
    if (std::exchange(is_in_trace, true)) {
      traces.back() += line.substr(1, line.size() - 2) + ' ';
    } else {
      traces.emplace_back();
    }
  }
  return traces;
}

/// Checks each trace inside `path_turn` against what the program printed, and returns how many had all their branches.
std::size_t check_known_path(const std::string& samples, const std::string& printed) {
  const std::size_t start = printed.find("path_");
  const std::string round = printed.substr(start, printed.find('\n', start) - start);
  const std::string path = round + round;
  std::size_t whole = 0;
  for (const std::string& trace : targets_in(samples)) {
    // The few others are of the way into the loop, or out of it.
    if (!trace.starts_with("path_") || trace.find("main") != std::string::npos) continue;
    REQUIRE_THAT(path, Contains(trace));
    whole += std::ranges::count(trace, ' ') == 32 ? 1 : 0;
  }
  return whole;
}

/// The figures in the rows under the source line that ends in `comment`.
std::smatch match_under(const std::string& listing, const std::string& comment, const std::string& pattern) {
  std::smatch match;
  INFO(listing);
  REQUIRE(std::regex_search(listing, match, std::regex(comment + R"(\.\n +[0-9a-f]+:  )" + pattern)));
  return match;
}

TEST_CASE("every traced branch is one that the program took, in order") {
  const Traced traced({target("paths"), "known", "1"}, GENERATE("launched", "preloaded", "attached"));
  const std::string samples = traced.report({"-o", "samples"});
  CHECK(check_known_path(samples, traced.outcome.out) >= 20);
  CHECK_THAT(samples, Contains("testb $1, %al") && Contains("callq *%rcx  # taken\n\tpath_left:"));
  CHECK_THAT(traced.report({"-o", "samples", "--fields", "-trace"}), !Contains("# taken"));
}

TEST_CASE("a branch that is taken one time in four reads so, wherever the samples land") {
  const std::string mode = GENERATE("stalls", "loops", "long-loops", "random");
  INFO(mode);
  const Traced traced({target("paths"), mode, mode == "stalls" ? "1.5" : "5"});
  const std::string listing = traced.report({"-o", "source", "--focus", "every_fourth"});
  const std::smatch branch = match_under(listing, "// The rare branch", R"(taken ([\d.]+)% of ([\d,]+))");
  const double runs = std::stod(std::regex_replace(branch.str(2), std::regex(","), ""));
  REQUIRE(runs >= 300);
  // Chance alone moves a random branch by this much one time in a hundred thousand.
  const double margin = mode == "stalls" ? 3 : std::max(3.0, 4.5 * 100 * std::sqrt(0.25 * 0.75 / runs));
  const double taken = std::stod(branch[1]);
  CHECK(std::min(taken, 100 - taken) == Approx(25).margin(margin));
  const std::smatch call =
      match_under(listing, "// The indirect call", R"(indirect, of [\d,]+: to \S*square ([\d.]+)%)");
  CHECK(std::stod(call[1]) == Approx(75).margin(margin));
  CHECK_THAT(traced.report({"-o", "samples"}), Contains("if (number % 4 == 0) {"));
}

TEST_CASE("the time of a trace is charged to no function") {
  const Traced traced({target("paths"), "halves", "3"});
  const JsonReport report(traced.report({"-o", "json"}));
  INFO(report.notes);
  CHECK_THAT(report.notes, Contains("which no function is charged"));
  double long_share = 0;
  for (const auto& [name, function] : report.functions) {
    if (name.find("long_stretches") != std::string::npos) long_share = report.share(name);
  }
  CHECK(long_share == Approx(0.5).margin(0.2));  // Charged with its traces, it would have over 0.8.
  CHECK(JsonReport(traced.report({"-o", "json", "-e", "cpu"})).share("[unsampled]") < 0.1);
}

TEST_CASE("traces go through periods, merging, filters and the text of perf script") {
  const Scratch periods;
  const Outcome ran = stacktap(Arguments{"run", "--loop", "300ms", "-f", periods / "%n.stacktap"} + kEveryTick +
                               Arguments{"--", target("paths"), "known", "1.2"});
  const auto samples_of = [](const Arguments& input) {
    return stacktap(Arguments{"report", "-o", "samples"} + input).out;
  };
  const std::size_t all = check_known_path(samples_of({periods.path()}), ran.out);
  REQUIRE(all >= 20);
  const std::size_t early = check_known_path(samples_of({periods.path(), "--to", "0.6s"}), ran.out);
  const std::size_t late = check_known_path(samples_of({periods.path(), "--from", "0.6s"}), ran.out);
  CHECK((early > 0 && late > 0 && early + late == all));

  const Scratch scratch;
  REQUIRE(stacktap({"report", "-f", scratch / "p.brstack", periods.path()}).status == 0);
  CHECK(check_known_path(samples_of({scratch / "p.brstack"}), ran.out) == all);
  CHECK_THAT(stacktap({"report", "-o", "source", scratch / "p.brstack"}).out,
             Contains("taken ") && Contains("path_detour"));

  // perf's own lines have no build id, and name the file as it was on the other machine.
  const std::string text = std::regex_replace(read_file(scratch / "p.brstack"), std::regex(R"(<\w+>\]: r-xp /\S*/)"),
                                              "08:01 5 0]: r-xp /opt/app/");
  std::ofstream(scratch / "perf.txt") << text;
  CHECK_THAT(stacktap({"report", scratch / "perf.txt"}).out, Contains("/opt/app/paths was not found"));
  CHECK(check_known_path(samples_of({scratch / "perf.txt", "--debug-dir", target("")}), ran.out) == all);

  std::ofstream(scratch / "samples.txt") << samples_of({periods.path()});
  CHECK(stacktap({"report", "-o", "collapsed", scratch / "samples.txt"}).out.find("jne") == std::string::npos);
}

TEST_CASE("llvm-profgen takes the export, and clang builds with the result") {
  std::string profgen = run({"sh", "-c", "clang++ -print-prog-name=llvm-profgen"}).out;
  profgen = profgen.substr(0, profgen.find('\n'));
  SKIP_UNLESS(std::filesystem::exists(profgen), "needs clang and llvm");
  const Scratch scratch;
  const Arguments compile =
      Arguments{"clang++", "-std=c++20", "-O2", "-g", "-fdebug-info-for-profiling", PATHS_SOURCE} +
      GENERATE(Arguments{"-pie", "-fPIE"}, Arguments{"-no-pie", "-fuse-ld=lld"});
  REQUIRE(run(compile + Arguments{"-o", scratch / "paths"}).status == 0);
  const Traced traced({scratch / "paths", "stalls", "0.7"});
  std::ofstream(scratch / "p.brstack") << traced.report({"-o", "brstack"});
  const Outcome made = run({profgen, "--binary", scratch / "paths", "--perfscript", scratch / "p.brstack", "--format",
                            "text", "--output", scratch / "p.prof"});
  INFO(made.err);
  REQUIRE(made.status == 0);
  CHECK(std::regex_search(read_file(scratch / "p.prof"), std::regex(R"(every_fourth\w*:[1-9])")));
  const Outcome built =
      run(compile + Arguments{"-fprofile-sample-use=" + scratch / "p.prof", "-S", "-emit-llvm", "-o-"});
  CHECK_THAT(built.out, Contains("branch_weights"));
}

TEST_CASE("trace is refused where it cannot work, before the program runs") {
  const Outcome outside = stacktap({"run", "--outside", "-e", "trace", "--", "echo", "ran"});
  CHECK((outside.status == 2 && outside.out.empty()));
  CHECK_THAT(outside.err, Contains("trace cannot be sampled from outside"));
  const Outcome without = stacktap({"run", "-o", "brstack", "--", "echo", "ran"});
  CHECK((without.status == 2 && without.out.empty()));
  CHECK_THAT(without.err, Contains("add -e trace"));
}

TEST_CASE("stopping, detaching and killing the helper in a trace do no harm") {
  Process program({target("paths"), "halves", "1000"});
  program.wait_for_output("path_turn");
  const Arguments collect = Arguments{"-o", "json"} + kEveryTick + Arguments{program.id()};
  for (int round = 0; round < 5; ++round) {
    CHECK(stacktap(Arguments{"-d", "0.1"} + collect).status == 0);
    CHECK(stacktap({"detach", program.id()}).status == 0);
    Process helper_process(Arguments{helper(), "-d", "100"} + collect);
    REQUIRE(eventually([&] { return stacktap({"status", program.id()}).out.find("running") != std::string::npos; }));
    for (int look = 0; look < 3; ++look) CHECK_THAT(stacktap({"stacks", program.id()}).out, Contains("main"));
    kill(helper_process.pid(), SIGKILL);
    helper_process.wait();
  }
  kill(program.pid(), SIGTERM);
  CHECK(program.wait().status == 128 + SIGTERM);
}

/// Does as gdb does on `attach`, `continue` and `detach`. Returns how often SIGTRAP would have stopped its user, or
/// nullopt if the thread was not being stepped.
std::optional<int> debug_for_a_moment(pid_t pid) {
  int status = 0;
  const auto interrupt = [&] {
    REQUIRE((ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0 && waitpid(pid, &status, __WALL) == pid));
  };
  const auto signal_to_pass = [&] { return status >> 16 != 0 || WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status); };
  REQUIRE(ptrace(PTRACE_SEIZE, pid, 0, 0) == 0);
  interrupt();
  user_regs_struct registers{};
  REQUIRE(ptrace(PTRACE_GETREGS, pid, 0, &registers) == 0);
  std::optional<int> traps;
  if ((registers.eflags & 0x100U) != 0) {
    traps = 0;
    std::this_thread::sleep_for(300ms);
    for (int stops = 0; stops < 30; ++stops) {
      REQUIRE((ptrace(PTRACE_CONT, pid, 0, signal_to_pass()) == 0 && waitpid(pid, &status, __WALL) == pid));
      REQUIRE(WIFSTOPPED(status));
      *traps += status >> 8 == SIGTRAP ? 1 : 0;
    }
  }
  const int pending = traps || status >> 8 != SIGTRAP ? signal_to_pass() : SIGTRAP;
  REQUIRE(ptrace(PTRACE_DETACH, pid, 0, pending) == 0);
  return traps;
}

TEST_CASE("a debugger that attaches in a trace is not stopped at each step") {
  const Scratch scratch;
  Process profiled(Arguments{helper(), "run", "-f", scratch / "p.json"} + kEveryTick +
                   Arguments{"--", target("paths"), "halves", "1000"});
  profiled.wait_for_output("path_turn");
  const pid_t pid = std::stoi(profiled.out());
  for (int round = 0; round < 3; ++round) {
    std::optional<int> traps;
    REQUIRE(eventually([&] { return (traps = debug_for_a_moment(pid)).has_value(); }));
    CHECK(*traps <= 1);  // That of the step which was under way.
  }
  kill(pid, SIGTERM);
  CHECK(profiled.wait().status == 128 + SIGTERM);
  CHECK_THAT(read_file(scratch / "p.json"), Contains("trace_debugged"));
}

}  // namespace
}  // namespace stacktap::test

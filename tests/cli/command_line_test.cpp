// The command line, `STACKTAP` and the help, which all come from one table.
#include "attach/cli/command_line.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sstream>

#include "attach/cli/help.h"
#include "core/base/nearest_word.h"
#include "record/system/target.h"
#include "tests/support/property.h"

namespace stacktap::test {
namespace {

using Catch::Contains;
using Texts = std::vector<std::string>;

CommandLine parsed(const std::string& line) {
  Texts arguments;
  std::istringstream words(line);
  for (std::string word; words >> word;) arguments.push_back(word);
  return parse_command_line(arguments);
}

TEST_CASE("options may stand before the command's name, and among its operands") {
  for (const char* line :
       {"-o flat report a b", "report a -o flat b", "--output=flat report a b", "report a b -oflat"}) {
    INFO(line);
    const CommandLine result = parsed(line);
    CHECK(result.command->name == "report");
    CHECK(result.invocation.report.output == "flat");
    CHECK(result.invocation.operands == Texts{"a", "b"});
  }
  CHECK(parsed("-v doctor").command->name == "doctor");
  CHECK(parsed("-p 1 status").command->name == "status");
}

TEST_CASE("a process that has a command's name can still be profiled") {
  for (const char* line : {"-d 5 top", "-- top", "collect top"}) {
    INFO(line);
    CHECK(parsed(line).command->name == "collect");
    CHECK(parsed(line).invocation.operands == Texts{"top"});
  }
}

TEST_CASE("a launched command keeps its own arguments") {
  CHECK(parsed("-d 1 run -- ls -l [a,b] -- -v").invocation.operands == Texts{"ls", "-l", "[a,b]", "--", "-v"});
  CHECK(parsed("run -t ls -l -- --help").invocation.operands == Texts{"ls", "-l", "--", "--help"});
}

TEST_CASE("several processes are given as in perf, or as several PIDs") {
  for (const char* line : {"-p 11,12,13", "11 12,13", "--pid=11 -p 12 13"}) {
    INFO(line);
    CHECK(parsed(line).invocation.operands == Texts{"11", "12", "13"});
  }
  CHECK(parsed("a,b").invocation.operands == Texts{"a,b"});
  CHECK_THROWS_WITH(parsed("sleep 10"), Contains("stacktap run --"));
  CHECK_THROWS_WITH(parsed("-p 11 -- sleep 10"), Contains("-d 10"));
  CHECK_THROWS_WITH(parsed("top -p 11,12"), Contains("takes one process"));
  CHECK_THROWS_WITH(parsed("run -p 11 ls"), Contains("does not take --pid"));
}

TEST_CASE("a frequency sets the interval of cpu, wall and trace") {
  CHECK(parsed("-F 100 1").invocation.plan().interval(Event::cpu) == 10'000'000);
  CHECK(parse_settings("freq=0.5").plan().interval(Event::cpu) == 2'000'000'000);
  if (exists_here(Event::trace)) {
    CHECK(parsed("-e trace -F 50 1").invocation.plan().interval(Event::trace) == 20'000'000);
  } else {
    CHECK_THROWS_WITH(parsed("-e trace 1").invocation.plan(), Contains("-e trace") && Contains("aarch64"));
  }
  const Plan mixed = parsed("-e wall,alloc -F 2k -i 4096 1").invocation.plan();
  CHECK(mixed.interval(Event::wall) == 500'000);
  CHECK(mixed.interval(Event::alloc) == 4096);
  CHECK_THROWS_WITH(parsed("-F 99 -i 1ms 1").invocation.plan(), Contains("Give one of them"));
  CHECK_THROWS_WITH(parsed("-F 99 -e alloc 1").invocation.plan(), Contains("-F is for cpu, wall and trace"));
  for (const std::string bad : {"0", "fast", "1000000"})
    CHECK_THROWS_WITH(parsed("1 -F " + bad).invocation.plan(), Contains("no frequency"));
}

TEST_CASE("a typo is answered with the nearest word") {
  CHECK_THROWS_WITH(parsed("--duraton 5 1"), Contains("Did you mean '--duration'?"));
  CHECK_THROWS_WITH(parsed("--hide-idl 1"), Contains("Did you mean '--hide-idle'?"));
  CHECK_THROWS_WITH(parsed("reprot a"), Contains("Did you mean 'report'?"));
  CHECK_THROWS_WITH(parsed("-e cpu,alocc 1").invocation.plan(), Contains("'alocc' is no event. Did you mean 'alloc'?"));
  CHECK_THROWS_WITH(parse_settings("intervl=1ms"), Contains("Did you mean 'interval'?"));
  CHECK_THROWS_WITH(parse_settings("event=cpu,wal"), Contains("Did you mean 'wall'?"));
  CHECK_THROWS_WITH(parsed("--zzzzzz 1"), Contains("--zzzzzz is no option") && !Contains("Did you mean"));
  CHECK_THROWS_WITH(parsed("1 -d"), Contains("-d needs a value"));
}

TEST_CASE("a report that the recording could not give is refused before recording") {
  CHECK_THROWS_WITH(parsed("--hide-idle 1").invocation.plan(), Contains("-e wall"));
  CHECK_THROWS_WITH(parse_settings("event=alloc,state=sleeping").plan(), Contains("-e wall"));
  CHECK_THROWS_WITH(parsed("run -o flatt -- true").invocation.plan(), Contains("Did you mean 'flat'?"));
  CHECK_NOTHROW(parsed("-e cpu,wall --hide-idle 1").invocation.plan());
  CHECK_NOTHROW(parsed("--live 1").invocation.plan());
}

TEST_CASE("a mistyped process name is answered with the nearest") {
  prctl(PR_SET_NAME, "ledger-daemon");
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  CHECK_THROWS_WITH(find_target("ledgre-daemon"), Contains("Did you mean 'ledger-daemon'?"));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST_CASE("one edit is a distance of one") {
  check_property([] {
    const std::string word = "abcdefgh";
    std::string typo = word;
    const std::size_t at = pick(word.size() - 1);
    const std::size_t kind = pick(4);
    if (kind == 0) typo.erase(at, 1);
    if (kind == 1) typo.insert(at, "x");
    if (kind == 2) typo[at] = 'x';
    if (kind == 3) std::swap(typo[at], typo[at + 1]);
    RC_ASSERT(edit_distance(word, typo) == 1U && edit_distance(typo, word) == 1U);
  });
}

TEST_CASE("a flag in STACKTAP can be turned off") {
  CHECK(parse_settings("no-children=false").plan().follows_children);
  CHECK_FALSE(parse_settings("no-children=1").plan().follows_children);
  CHECK_FALSE(parse_settings("trust-seccomp=0").trust_seccomp);
  CHECK_FALSE(plan_text_of("no-children,no-children=false").no_children);
  CHECK_THROWS_WITH(parse_settings("no-children=maybe"), Contains("true or false"));
  CHECK(parse_settings("output=flat=3,tree,file=a.txt").report.output == "flat=3,tree");
}

TEST_CASE("the agent and the helper read the same plan from STACKTAP") {
  check_property([] {
    const Texts items{"event=cpu",
                      "event=alloc",
                      "wall",
                      "lock",
                      "interval=2ms",
                      "64k",
                      "freq=99",
                      "frames=2k",
                      "signal=PROF",
                      "no-children",
                      "no-children=false",
                      "live",
                      "live=0",
                      "delay=1",
                      "loop=1",
                      "output=flat=3",
                      "tree",
                      "file=a",
                      ""};
    std::string settings;
    for (std::size_t count = pick(5); count > 0; --count) settings += items[pick(items.size())] + ",";
    Plan of_helper;
    try {
      of_helper = parse_settings(settings).plan();
    } catch (const std::invalid_argument&) {
      return;  // The recorder then ends the profile.
    }
    Plan of_agent;
    RC_ASSERT(parse_plan(plan_text_of(settings), of_agent) == PlanError::none);
    const auto fields = [](const Plan& plan) {
      return std::tuple(plan.intervals, plan.tracks_live, plan.frames, plan.signal, plan.follows_children,
                        plan.has_periods, plan.starts_paused);
    };
    RC_ASSERT(fields(of_agent) == fields(of_helper));
  });
}

TEST_CASE("each short help fits a screen, and the long one has every option") {
  Texts helps{parsed("--help").text};
  for (const CommandInfo& command : all_commands()) {
    helps.push_back(parsed(std::string(command.name) + " -h").text);
    const std::string all = parsed(std::string(command.name) + " --help-all").text;
    for (const OptionInfo& option : all_options())
      CHECK((all.find("--" + std::string(option.name) + value_usage(option) + " ") != std::string::npos) >=
            command.takes(option));
  }
  for (const std::string& help : helps) {
    INFO(help);
    CHECK_THAT(help, Contains("stacktap "));
    CHECK(std::ranges::count(help, '\n') <= 24);
    std::istringstream lines(help);
    for (std::string line; std::getline(lines, line);) CHECK(line.size() <= 80);
  }
}

}  // namespace
}  // namespace stacktap::test

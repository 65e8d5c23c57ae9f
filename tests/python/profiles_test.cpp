// Profiles of Python programs, in each way of starting, and for each event.
#include <regex.h>

#include <sstream>

#include "record/system/outside_rights.h"
#include "tests/python/pythons.h"
#include "tests/support/product.h"

namespace stacktap::test {
namespace {

class Recorded {
 public:
  /// `-f` goes after the first of `arguments`, which is the command.
  explicit Recorded(Arguments arguments) {
    arguments.insert(arguments.begin() + 1, {"-f", file()});
    outcome = stacktap(arguments);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
  }

  [[nodiscard]] std::string report(const Arguments& options) const {
    return stacktap(Arguments{"report", file()} + options).out;
  }

  Outcome outcome;

 private:
  [[nodiscard]] std::string file() const { return scratch_ / "profile.stacktap"; }
  Scratch scratch_;
};

/// Collapsed stacks.
class Stacks {
 public:
  explicit Stacks(std::string collapsed) : text(std::move(collapsed)) {}
  explicit Stacks(const Recorded& recorded, const Arguments& options = {})
      : text(recorded.report(Arguments{"-o", "collapsed", "--total", "--runtime-frames", "hide"} + options)) {}

  /// Of those that match a POSIX expression.
  [[nodiscard]] double weight(const std::string& expression) const {
    regex_t pattern;
    REQUIRE(regcomp(&pattern, expression.c_str(), REG_EXTENDED | REG_NOSUB) == 0);
    double sum = 0;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (regexec(&pattern, line.c_str(), 0, nullptr, 0) == 0) sum += std::stod(line.substr(line.rfind(' ')));
    }
    regfree(&pattern);
    return sum;
  }

  std::string text;
};

Arguments python_case(const std::string& python, const std::string& name) {
  return {python, python_program("cases.py"), name};
}

/// `<module>` and others are followed by their file where several have that name.
const std::string kModule = ";<module>[^;]*;";

void check_split(const Recorded& recorded, double least_whole) {
  const Stacks stacks(recorded, {"--lines"});
  std::map<std::string, double> measured;
  double all_measured = 0;
  double all_sampled = 0;
  std::istringstream lines(recorded.outcome.out);
  for (std::string name, seconds, line; lines >> name >> seconds >> line;) {
    const std::string place = ";" + name.append(" split.py:").append(line) + "[; ]";
    all_measured += measured[place] = std::stod(seconds);
    all_sampled += stacks.weight(place);
  }
  REQUIRE(measured.size() == 5);
  CHECK(all_sampled / 1e9 > 0.9 * all_measured);
  for (const auto& [place, seconds] : measured) {
    INFO(place);
    CHECK(stacks.weight(place) / all_sampled == Approx(seconds / all_measured).margin(0.03));
  }
  CHECK(stacks.weight("^[^[].*" + kModule + "main ") > least_whole * stacks.weight(";main split"));
  CHECK(stacks.weight(";main [^;]*;run_task [^;]*;task [^;]*;awaiting .*;catching ") > 0);
  CHECK(stacks.weight(";through_c .*;qsort[^;]*;.*<lambda>[^;]*;größe ") > least_whole * stacks.weight(";größe "));
}

TEST_CASE("Python's shares, lines and callers are right, through generators, coroutines, exceptions and C") {
  WITH_EACH_PYTHON(python);
  const Recorded recorded({"run", "-i", "250us", "--", python, python_program("split.py"), "1"});
  check_split(recorded, 0.995);
  const JsonReport json(recorded.report({"-o", "json"}));
  CHECK(json.rooted_share >= 0.995);
  CHECK(json.lost <= 0.005 * json.samples);

  // Each run of Python frames lies under a native frame of the interpreter's. Up to 3.10, each frame does.
  const Stacks shown(recorded.report({"-o", "collapsed", "--total"}));
  CHECK(shown.weight(";_PyEval_EvalFrameDefault[^;]*(;[^;]* .inlined.)*;generating[; ]") >
        0.99 * shown.weight(";generating[; ]"));
}

TEST_CASE("Python is shown from outside") {
  WITH_EACH_PYTHON(python);
  const std::string way = GENERATE("--outside=stops", "--outside");
  INFO(way);
  SKIP_UNLESS(way != "--outside" || !obstacle_to_outside(), "perf events are forbidden");
  check_split(Recorded({"run", way, "-i", "2ms", "--", python, python_program("split.py"), "1"}), 0.9);
}

TEST_CASE("views hide the interpreter, formats keep it, and own code is what is not installed") {
  const Recorded recorded(Arguments{"run", "-i", "1ms", "--"} + python_case(main_python(), "short"));
  const auto has_interpreter = [&](const Arguments& options) {
    return recorded.report(options + Arguments{"--focus", "burn"}).find("_PyEval_EvalFrameDefault") !=
           std::string::npos;
  };
  CHECK_FALSE(has_interpreter({"-o", "tree"}));
  CHECK(has_interpreter({"-o", "tree", "--runtime-frames", "show"}));
  CHECK(has_interpreter({"-o", "speedscope"}));
  CHECK_FALSE(has_interpreter({"-o", "json", "--runtime-frames", "hide"}));
  CHECK_THAT(recorded.report({"-o", "json"}), Catch::Contains("\"python\""));
  CHECK_THAT(recorded.report({"-o", "source"}), Catch::Contains("sum(range(200))"));

  const Stacks own(recorded, {"--mine"});
  CHECK(own.weight(";short;burn") > 0.05e9);
  CHECK(own.weight(";short;burn [0-9]") == Stacks(recorded).weight(";short;burn"));
  CHECK(own.weight("(_find_and_load|_call_with_frames_removed)[^;]* [0-9]+$") == 0);
  CHECK(stacktap({"report", "--runtime-frames", "maybe", "none"}).status != 0);
}

TEST_CASE("Python is shown attached, preloaded, and in children") {
  WITH_EACH_PYTHON(python);
  const Process running(python_case(python, "endless"));
  running.wait_for_output("ready");
  CHECK(eventually([&] {
    return Stacks(Recorded({"collect", "-d", "0.2", running.id()})).weight(";endless;burn") > 0;
  }));

  const Scratch scratch;
  const std::string file = scratch / "out.collapsed";
  run(python_case(python, "forking"), {.environment = {"LD_PRELOAD=" + agent(), "STACKTAP=total,file=" + file}});
  const Stacks stacks(read_file(file));
  CHECK(stacks.weight(";forking;.*in_forked_child;.*burn") > 0.12e9);
  CHECK(stacks.weight(";spawn_main;.*in_worker;.*burn") > 0.12e9);
}

TEST_CASE("a Python function that takes the address of a freed one has its own name") {
  WITH_EACH_PYTHON(python);
  const Stacks stacks(Recorded(Arguments{"run", "-i", "250us", "--"} + python_case(python, "churning")));
  CHECK(stacks.weight(";of_even;run_made;even1[0-9]+_;burn") > 0.1e9);
  CHECK(stacks.weight(";of_odds;run_made;odds1[0-9]+_;burn") > 0.1e9);
  CHECK(stacks.weight(";of_even;run_made;odds|;of_odds;run_made;even") == 0);
  CHECK(stacks.weight(";(even|odds)12[0-9]+_;") > 0.2 * stacks.weight(";(even|odds)1"));
}

TEST_CASE("a very deep Python stack keeps both ends, and a scribbled one is a counted loss") {
  WITH_EACH_PYTHON(python);
  const Stacks deep(Recorded(Arguments{"run", "--"} + python_case(python, "deep")));
  CHECK(deep.weight(kModule + "deep;recurse;.*frames omitted.*;recurse;burn") > 0.05e9);

  const Recorded scribbled(Arguments{"run", "--"} + python_case(python, "scribbled"));
  CHECK(scribbled.outcome.out == "survived\n");
  CHECK(Stacks(scribbled).weight(";scribbled;.frames omitted.;burn") > 0.1e9);
  CHECK_THAT(scribbled.report({"-o", "summary"}), Catch::Contains("runtime_bad_frame"));
}

TEST_CASE("wall shows Python's sleepers, their names, and their waits for the GIL") {
  WITH_EACH_PYTHON(python);
  const Process running(python_case(python, "threads"), {.environment = {"PYTHON_GIL=1"}});
  running.wait_for_output("ready");
  std::string seen;
  const bool has_all = eventually([&] {
    const Stacks stacks(Recorded({"collect", "-e", "wall", "-d", "0.3", running.id()}), {"-t", "--group", "state"});
    seen = stacks.text;
    CHECK(stacks.weight("state=gil.*blocked") == 0);
    return stacks.weight("^.a name too long for the kernel .*state=sleeping.*run[^;]*;[^;]*blocked;") > 0 &&
           stacks.weight("^.MainThread .*state=sleeping.*;threads;") > 0 &&
           stacks.weight("^.contender-1 .*state=gil.*contend;") > 0 &&
           stacks.weight("^.contender-2 .*state=running.*contend") > 0;
  });
  INFO(seen);
  CHECK(has_all);
}

TEST_CASE("stacks has Python's frames and names, and the holder of the GIL") {
  WITH_EACH_PYTHON(python);
  const Process running(python_case(python, "threads"), {.environment = {"PYTHON_GIL=1"}});
  running.wait_for_output("ready");
  std::string text;
  CHECK(eventually([&] {
    text = stacktap({"stacks", running.id()}).out;
    return text.find("waits for the GIL, held by thread") != std::string::npos;
  }));
  CHECK_THAT(text, Catch::Contains("(a name too long for the kernel") && Catch::Contains("blocked  cases.py:"));
}

TEST_CASE("the calls of a Python function are estimated whole") {
  const Recorded recorded(Arguments{"run", "--span", "request", "--"} + python_case(main_python(), "serving"));
  const std::string json = recorded.report({"-o", "json"});
  const std::string span = json.substr(json.find("\"spans\""));
  const auto number_at = [&](const std::string& key) { return std::stod(span.substr(span.find(key) + key.size())); };
  CHECK(number_at("\"count\":") <= 4);
  CHECK(number_at("\"p50\":") > 30e6);
}

TEST_CASE("alloc and lock have Python frames") {
  WITH_EACH_PYTHON(python);
  // Without the GIL, Python has an allocator of its own for every size.
  const Recorded recorded(Arguments{"run", "-e", "alloc,lock", "--"} + python_case(python, "allocating_and_waiting"));
  if (python_setting(python, "Py_GIL_DISABLED") != "1")
    CHECK(Stacks(recorded, {"-e", "alloc"}).weight(";allocating_and_waiting;allocate[; ]") > 30e6);
  CHECK(Stacks(recorded, {"-e", "lock"}).weight(";allocating_and_waiting;hold_up[; ]") > 0.04e9);
}

TEST_CASE("a program that embeds Python keeps its own frames") {
  const std::string python = main_python();
  const std::string version = python_setting(python, "LDVERSION");
  const bool is_shared = GENERATE(true, false);
  const std::string folder = python_setting(python, is_shared ? "LIBDIR" : "LIBPL");
  const std::string library = folder + "/libpython" + version + (is_shared ? ".so" : ".a");
  SKIP_UNLESS(std::filesystem::exists(library), "there is no " << library);
  const Scratch scratch;
  const Outcome built =
      run(Arguments{"gcc", "-O2", "-no-pie", "-I" + python_setting(python, "INCLUDEPY"), python_program("host.c"),
                    library, "-o", scratch / "host"} +
          (is_shared ? Arguments{"-Wl,-rpath," + folder} : Arguments{"-rdynamic", "-lm", "-lz", "-l:libexpat.so.1"}));
  INFO(built.err);
  SKIP_UNLESS(is_shared || built.err.find("_Hacl_") == std::string::npos, library << " lacks a part, as in Debian 13");
  REQUIRE(built.status == 0);
  const Recorded recorded({"run", "--", scratch / "host"});
  CHECK(Stacks(recorded).weight(";main;host_run;.*<module>[^;]*;script;host_work") > 0.15e9);
  CHECK(Stacks(recorded).weight("PyEval.*;script") == 0);
  CHECK(Stacks(recorded, {"--mine"}).weight(";host_work [0-9]") > 0.15e9);
}

TEST_CASE("a Python that is not known gets native frames and a note") {
  const Scratch scratch;
  REQUIRE(run({"gcc", "-rdynamic", python_program("future.c"), "-o", scratch / "future"}).status == 0);
  const Arguments way = GENERATE(Arguments{}, Arguments{"--outside=stops"});
  const JsonReport report(
      Recorded(Arguments{"run"} + way + Arguments{"--", scratch / "future"}).report({"-o", "json"}));
  CHECK_THAT(report.notes, Catch::Contains("future runs Python 3.99"));
  CHECK(report.share("Py_InitializeEx") > 0.5);
}

}  // namespace
}  // namespace stacktap::test

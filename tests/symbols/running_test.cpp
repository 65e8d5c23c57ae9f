// Names and source of programs that really run.
#include <catch2/catch.hpp>

#include "tests/support/product.h"
#include "tests/symbols/workshop.h"

namespace stacktap::test {
namespace {

using Catch::Contains;
using Catch::Matches;

/// Returns the recording's path.
std::string record(const Workshop& shop, const Arguments& command) {
  const Outcome outcome = stacktap(Arguments{"run", "-f", shop / "app.stacktap", "--"} + command);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return shop / "app.stacktap";
}

std::string report(const std::string& recording, const Arguments& options) {
  const Outcome outcome = stacktap(Arguments{"report"} + options + Arguments{recording});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

/// The line of `text` that first has `part`.
std::string line_with(const std::string& text, const std::string& part) {
  const auto found = text.find(part);
  if (found == std::string::npos) return "no " + part + " in " + text;
  const auto start = text.rfind('\n', found) + 1;
  return text.substr(start, text.find('\n', found) - start);
}

TEST_CASE("a hot line, inlined through two levels, comes first with its source and instructions") {
  const Workshop shop;
  shop.shell(kBuild);
  const std::string recording = record(shop, {shop / "app"});
  const std::string hot = "inner.h:" + shop.line("inner.h", "hot line");

  const std::string source = report(recording, {"-o", "source", "--asm"});
  CHECK_THAT(line_with(source, "%"), Contains(hot) && Contains("// hot line"));
  CHECK_THAT(line_with(source, " in app: "), Contains("subject::inner") && Contains("inlined into subject::middle"));
  CHECK_THAT(line_with(source, "imul"), Contains("// hot line"));
  CHECK_THAT(line_with(source, "imulq"), Matches(".* [0-9a-f]+:  4[8d] 0f af .. +imulq %r.., %r.."));
  CHECK_THAT(source, !Contains("Warning") && !Contains("Only sampled"));
  CHECK_THAT(report(recording, {"-o", "collapsed", "--lines"}),
             Contains("subject_work loop.cpp:" + shop.line("loop.cpp", "call of outer") + ";" + shop.hot_frames()));
  CHECK_THAT(line_with(report(recording, {"-o", "source", "--asm", "--focus", "^subject_work$"}), "callq"),
             Matches(" +[0-9.]+% +[0-9a-f]+:  e8 .*"));

  shop.shell("mkdir broken; touch broken/libcapstone.so.4 broken/libcapstone.so.5");
  CHECK_THAT(
      stacktap({"report", "-o", "source", "--asm", recording}, {.environment = {"LD_LIBRARY_PATH=" + shop / "broken"}})
          .out,
      Contains("Capstone cannot be loaded") && Contains("// hot line") && !Contains("imulq"));

  shop.shell("rm app; mkdir moved; mv inner.h loop.cpp moved; touch -d tomorrow moved/inner.h");
  CHECK_THAT(report(recording, {"-o", "source", "--asm"}),
             Contains(hot) && Contains("inner.h was not found") && Contains("Only sampled") && Contains("imulq"));
  CHECK_THAT(report(recording, {"-o", "source", "--source-dir", shop / "moved"}),
             Contains("// hot line") && Contains("newer than app"));
  CHECK_THAT(report(recording, {"-o", "samples", "--fields", "+srccode,+insn", "--source-map",
                                shop.path().string() + "=" + shop / "moved"}),
             Contains(" 0f af ") && Contains("// hot line") && Contains("// call of outer"));
}

TEST_CASE("a program and a library that were replaced while running keep their names, without privilege") {
  const Workshop shop;
  const std::string flags = GENERATE("", " -Wl,--build-id=none", " -fuse-ld=lld -Wl,--build-id,--hash-style=sysv");
  CAPTURE(flags);
  shop.shell("g++ -O2 -shared -fPIC loop.cpp other.cpp -o libwork.so" + flags +
             "; g++ -O2 main.cpp -L. -lwork -Wl,-rpath,$PWD -o app" + flags +
             "; g++ -O0 -shared -fPIC -Dsubject=wrong other.cpp loop.cpp -o new.so" + flags + "; chmod -R a+rX .");
  const Process app({shop / "app", "forever"}, {.user = User::unprivileged});
  app.wait_for_output("ready");
  shop.shell("mv new.so libwork.so; rm app");
  std::string stacks;
  REQUIRE(eventually([&] {
    const Outcome outcome =
        stacktap({"-d", "0.3", "-o", "collapsed", "--modules", app.id()}, {.user = User::unprivileged});
    if (outcome.status != 0) FAIL(outcome.err);
    stacks = outcome.out;
    return stacks.find("libwork.so") != std::string::npos;
  }));
  CHECK_THAT(stacks, Contains("app`main;libwork.so`subject_work;libwork.so`subject::outer ") && !Contains("wrong"));
}

TEST_CASE("generated code gets the names in its runtime's map") {
  const Workshop shop;
  std::ofstream(shop / "hot.js") << R"(
    function crunch(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
    while (process.cpuUsage().user < 600000) crunch(1000000);
    console.log(process.pid);)";
  const Outcome outcome =
      stacktap({"run", "-f", shop / "js.stacktap", "--", "node", "--perf-basic-prof", shop / "hot.js"});
  REQUIRE(outcome.status == 0);
  CHECK(std::filesystem::remove("/tmp/perf-" + std::to_string(std::stoi(outcome.out)) + ".map"));
  CHECK_THAT(report(shop / "js.stacktap", {"-o", "flat=3"}), Contains("crunch"));
}

TEST_CASE("a program in a container is named from the debug file there") {
  const Workshop shop;
  shop.shell(kBuild + "; objcopy --only-keep-debug app app.debug; objcopy -S --add-gnu-debuglink=app.debug app");
  const std::string script =
      "mkdir inside; mount -t tmpfs none inside; mv app app.debug inside; exec inside/app forever";
  const Process app({"unshare", "-rm", "sh", "-ec", script}, {.directory = shop.path()});
  app.wait_for_output("ready");
  CHECK(eventually([&] {
    return stacktap({"-d", "0.3", "-o", "collapsed", "--lines", app.id()}).out.find(shop.hot_frames()) !=
           std::string::npos;
  }));
}

TEST_CASE("a stripped program gets a hint, and then its names from debuginfod") {
  const Workshop shop;
  shop.shell(kBuild + "; mkdir served; cp app served; strip app");
  const std::string recording = record(shop, {shop / "app"});
  CHECK_THAT(report(recording, {"-o", "summary"}), Contains("missing in app") && Contains("--debug-dir"));

  // The server listens on every address, so both get a network that has only loopback. The client remembers a miss,
  // and the server may not have read its folder yet.
  const std::string script = R"(
    ip link set lo up
    DEBUGINFOD_URLS= debuginfod -p 8002 -d index.sqlite -F served >server.log 2>&1 &
    export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
    until "$0" report -o collapsed --lines app.stacktap | grep subject_work; do rm -rf cache; sleep 0.1; done
    kill -9 $!)";
  CHECK_THAT(run({"unshare", "-rn", "sh", "-ec", script, helper()}, {.directory = shop.path()}).out,
             Contains(shop.hot_frames()));
}

}  // namespace
}  // namespace stacktap::test

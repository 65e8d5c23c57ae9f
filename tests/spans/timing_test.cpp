// `--span` on a program that times its own calls.
#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

using Catch::Contains;
using Json = nlohmann::json;

Json span_in(const std::string& file, const Arguments& options = {}) {
  const Outcome report = stacktap(Arguments{"report", "-o", "json", file} + options);
  INFO(report.err);
  return Json::parse(report.out).at("spans").at(0);
}

bool has_breakpoints() {
  static const bool has = [] {
    const Scratch scratch;
    const std::string file = scratch / "p.stacktap";
    const Outcome run = stacktap({"run", "--span", "handle_request", "-f", file, "--", target("requests"), "few"},
                                 {.user = User::unprivileged});
    REQUIRE(run.status == 0);
    return stacktap({"report", file}).out.find("Breakpoints cannot time") == std::string::npos;
  }();
  return has;
}

#define NEEDS_BREAKPOINTS() SKIP_UNLESS(has_breakpoints(), "an ordinary user gets no hardware breakpoints here")

/// One run of `requests`, by an ordinary user.
class Timed {
 public:
  /// `way` is launched, preloaded or attached. `options` are as in STACKTAP.
  Timed(const std::string& mode, const Arguments& options, const std::string& way = "launched") {
    Arguments flags{"--file=" + file};
    std::string variable = "STACKTAP=file=" + file;
    for (const std::string& option : options) flags.push_back("--" + option), variable += ',' + option;
    const Arguments program{target("requests"), mode};
    Launch launch{.user = User::unprivileged};
    if (way == "attached") {
      Process process(program + Arguments{scratch_ / "gate"}, launch);
      process.wait_for_output("ready");
      const Outcome start = stacktap(Arguments{"start"} + flags + Arguments{process.id()}, launch);
      REQUIRE_THAT(start.err, Contains("profiling"));
      std::ofstream(scratch_ / "gate").close();
      outcome = process.wait();
      REQUIRE(eventually([&] { return std::filesystem::exists(file); }));
    } else if (way == "preloaded") {
      launch.environment = {"LD_PRELOAD=" + agent(), variable};
      outcome = run(program, launch);
    } else {
      outcome = stacktap(Arguments{"run"} + flags + Arguments{"--"} + program, launch);
    }
    std::istringstream words(outcome.out);
    for (std::string word; words >> word;) {
      if (word == "call") words >> inside.emplace_back() >> outside.emplace_back();
    }
    std::ranges::sort(inside);
    std::ranges::sort(outside);
  }

  void check_percentiles(const Json& span) const {
    INFO(span.dump(1) << outcome.err);
    REQUIRE(span.at("count").get<std::size_t>() - span.at("untimed").get<std::size_t>() == inside.size());
    for (const auto& [key, percent] : {std::pair{"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}}) {
      const std::size_t rank = (inside.size() * percent + 99) / 100 - 1;
      CAPTURE(key);
      CHECK(span.at(key) >= inside[rank]);
      CHECK(span.at(key) <= outside[rank]);
    }
  }

  [[nodiscard]] std::string report(const Arguments& options = {}) const {
    return stacktap(Arguments{"report", file} + options).out;
  }

 private:
  Scratch scratch_;

 public:
  const std::string file = scratch_ / "profile.stacktap";
  Outcome outcome;
  std::vector<std::int64_t> inside;
  std::vector<std::int64_t> outside;
};

Json cause_in(const Json& span, const std::string& function) {
  for (const Json& cause : span.at("causes")) {
    if (cause.at("function") == function) return cause;
  }
  FAIL("no cause is " << function << " in " << span.dump(1));
  return {};
}

TEST_CASE("every request is timed, and both kinds of slow ones are explained") {
  NEEDS_BREAKPOINTS();
  const std::string way = GENERATE("launched", "attached");
  CAPTURE(way);
  const Timed run("server", {"span=handle_request"}, way);
  const Json span = span_in(run.file);
  run.check_percentiles(span);
  CHECK(span.at("count") == 400);
  CHECK(span.at("method") == "breakpoints");
  // A hypervisor may take time that the kernel counts as running, and waking may take long, so there is no upper bound.
  CHECK(cause_in(span, "rebuild_index").at("state") == "running");
  CHECK(cause_in(span, "rebuild_index").at("per_call") > 15e6);
  CHECK(cause_in(span, "ask_backend").at("state") == "sleeping");
  CHECK(cause_in(span, "ask_backend").at("per_call") > 30e6);
  CHECK_THAT(run.report(), Contains("400 calls of handle_request") && Contains("running: rebuild_index") &&
                               Contains("sleeping in clock_nanosleep: ask_backend"));
  CHECK_THAT(run.report({"-o", "spans=400"}), Contains("in requests (") && Contains("<- rebuild_index"));
}

TEST_CASE("calls are timed however the process is sampled") {
  NEEDS_BREAKPOINTS();
  const auto [way, option] = GENERATE(table<std::string, std::string>({{"preloaded", "event=wall"},
                                                                       {"launched", "event=alloc"},
                                                                       {"launched", "outside"},
                                                                       {"attached", "outside"},
                                                                       {"launched", "outside=stops"}}));
  CAPTURE(way, option);
  const Timed run("few", {"span=handle_request", option}, way);
  run.check_percentiles(span_in(run.file));
}

TEST_CASE("no way into or out of a function gives a wrong time") {
  NEEDS_BREAKPOINTS();
  const auto [mode, function, untimed] = GENERATE(table<std::string, std::string, int>({
      {"recurse", "recurse", 0},
      {"ping", "ping", 0},
      {"tail_caller", "tail_caller", 0},
      {"six_exits", "six_exits", 0},
      {"thrower", "thrower", 0},
      {"jumper", "jumper", 13},
      {"lookup", "shop::lookup(int)", 0},
      {"family", "handle_request", 0},
  }));
  CAPTURE(mode);
  const Timed run(mode, {"span=" + function});
  const Json span = span_in(run.file);
  run.check_percentiles(span);
  CHECK(span.at("untimed") == untimed);
}

TEST_CASE("callers are learnt where a function has too many ways out") {
  NEEDS_BREAKPOINTS();
  const auto [mode, function, calls] = GENERATE(table<std::string, std::string, int>(
      {{"by_pointer", "six_exits", 400}, {"tail_thrower", "dispatcher", 40}, {"tail_jumper", "dispatcher", 40}}));
  const Timed run(mode, {"span=" + function});
  const Json span = span_in(run.file);
  INFO(mode << span.dump(1));
  // The calls before the recorder has seen a caller have no time. Without any time, the span is an estimate.
  if (span.at("method") == "samples" && calls < 100) return;
  CHECK(span.at("count") == calls);
  CHECK(span.at("p50") >= run.inside.front());
  CHECK(span.at("max") <= run.outside.back());
}

TEST_CASE("calls that are open at either end of the profile are left out") {
  NEEDS_BREAKPOINTS();
  const Scratch scratch;
  Process program({target("requests"), "open"}, {.directory = scratch.path()});
  program.wait_for_output("inside");
  REQUIRE(stacktap({"start", "--span", "long_wait", program.id()}).status == 0);
  const auto start = std::chrono::steady_clock::now();
  for (const char* file : {"first", "second"}) std::ofstream(scratch / file).close();
  program.wait_for_output("last\ninside");
  const std::chrono::nanoseconds longest = std::chrono::steady_clock::now() - start;
  const Json span = Json::parse(stacktap({"stop", "-o", "json", program.id()}).out).at("spans").at(0);
  CHECK(span.at("count") == 1);
  CHECK(span.at("max") < longest.count());
}

TEST_CASE("a hot function is watched part of the time, and samples show its long calls") {
  NEEDS_BREAKPOINTS();
  const Timed run("hot", {"span=tiny"});
  const Json span = span_in(run.file);
  INFO(span.dump(1));
  CHECK(span.at("count") > 100);
  CHECK(span.at("watched") < 0.9);
  CHECK_THAT(run.report(), Contains("part of the time"));
  CHECK(cause_in(span, "rebuild_index").at("per_call") > 75e6);
}

TEST_CASE("no breakpoint is set while the helper is suspended") {
  NEEDS_BREAKPOINTS();
  const Scratch scratch;
  Process program({target("requests"), "server", scratch / "gate"});
  program.wait_for_output("ready");
  Process profile({helper(), "--span", "handle_request", "-d", "100", "-f", scratch / "p.stacktap", program.id()});
  const auto has_status = [&](const std::string& key, const std::function<bool(const std::string&)>& is_wanted) {
    return eventually([&] {
      const std::string status = read_file("/proc/" + profile.id() + "/status");
      return is_wanted(status.substr(status.find(key) + key.size()));
    });
  };
  REQUIRE(has_status("SigCgt:\t",
                     [](const auto& mask) { return (std::stoull(mask, nullptr, 16) >> (SIGTSTP - 1) & 1U) != 0; }));
  kill(profile.pid(), SIGTSTP);
  REQUIRE(has_status("State:\t", [](const auto& state) { return state.starts_with('T'); }));
  std::ofstream(scratch / "gate").close();
  CHECK(program.wait().status == 0);
  kill(profile.pid(), SIGCONT);
  CHECK(profile.wait().status == 0);
  const Json span = span_in(scratch / "p.stacktap");
  CHECK((span.at("estimated") == true || span.at("count") == 0));
}

TEST_CASE("periods share the calls between them") {
  NEEDS_BREAKPOINTS();
  const Scratch scratch;
  const Outcome run = stacktap({"run", "--span", "handle_request", "--loop", "100ms", "-f", scratch / "p-%t.stacktap",
                                "--", target("requests"), "server"});
  REQUIRE(run.status == 0);
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.path()), {}) > 1);
  CHECK(span_in(scratch.path()).at("count") == 400);
}

TEST_CASE("a function of a library that is loaded later is found, and a killed recorder leaves nothing behind") {
  NEEDS_BREAKPOINTS();
  const Scratch scratch;
  Process program({target("requests"), "plugin"},
                  {.environment = {"LD_PRELOAD=" + agent(), "STACKTAP=span=plugin_request,file=p.json"},
                   .directory = scratch.path()});
  program.wait_for_output("loaded");
  CHECK(eventually([&] {
    const Json span = Json::parse(stacktap({"dump", "-o", "json", program.id()}).out).at("spans").at(0);
    return span.at("method") == "breakpoints" && span.at("count") > 0;
  }));
  const pid_t recorder = Json::parse(stacktap({"status", "-o", "json", program.id()}).out).at("recorder");
  REQUIRE(kill(recorder, SIGKILL) == 0);
  std::ofstream(scratch / "enough").close();
  CHECK(program.wait().status == 0);
}

TEST_CASE("a name that is of no use gets the candidates") {
  const auto complaint = [](const std::string& name, bool runs) {
    const Outcome outcome = stacktap({"run", "--span", name, "-f", "p.txt", "--", target("requests"), "few"});
    CHECK(outcome.status == 2);
    CHECK(outcome.out.empty() != runs);
    return outcome.err;
  };
  CHECK_THAT(complaint("lookup", false), Contains("shop::lookup(int)") && Contains("shop::lookup(long, int)"));
  CHECK_THAT(complaint("parse_inlined", false), Contains("inlined") && Contains("--span 'handle_request'"));
  // A library or a child might still have had it.
  CHECK_THAT(complaint("handle_reqest", true), Contains("no function") && Contains("handle_request"));

  Process program({target("requests"), "few", "never"});
  program.wait_for_output("ready");
  const Outcome attached = stacktap({"--span", "handle_reqest", "-d", "30", program.id()});
  CHECK(attached.status == 2);
  CHECK_THAT(attached.err, Contains("handle_request"));
}

TEST_CASE("a recording without spans gives an estimate") {
  const Timed run("spaced", {"event=wall", "interval=2ms"});
  const Json span = span_in(run.file, {"--span", "ask_backend"});
  INFO(span.dump(1));
  CHECK(span.at("estimated") == true);
  CHECK(span.at("resolution") == 2'000'000);
  // On a crowded machine, the recorder may not get to look during a call.
  CHECK(span.at("count") >= 1);
  CHECK(span.at("count") <= 4);
  CHECK(span.at("max") < run.outside.back());
  CHECK_THAT(run.report({"--span", "ask_backend"}), Contains("an estimate from samples, with a resolution of 2.00 ms"));
}

TEST_CASE("an estimate keeps a call whole that both runs and sleeps") {
  const Timed run("mixed", {"event=wall", "interval=2ms"});
  const Json span = span_in(run.file, {"--span", "runs_and_sleeps"});
  INFO(span.dump(1));
  CHECK(span.at("count") <= 3);
  CHECK(span.at("max") > 100e6);
}

TEST_CASE("a recorder that is held up now and then puts each sleep where it was in time") {
  const Scratch scratch;
  const std::string file = scratch / "p.stacktap";
  Process recorder({helper(), "run", "-e", "wall", "-i", "2ms", "-f", file, "--", target("requests"), "mixed"});
  REQUIRE(eventually([&] {
    for (const int signal : {SIGSTOP, SIGCONT}) kill(recorder.pid(), signal), usleep(15'000);
    return recorder.out().find("call") != std::string::npos;
  }));
  REQUIRE(recorder.wait().status == 0);
  const Json span = span_in(file, {"--span", "runs_and_sleeps"});
  CHECK(span.at("count") <= 3);
  CHECK(span.at("max") > 100e6);
}

TEST_CASE("spans of the C API are timed and explained without an option") {
  const Timed run("api", {"event=wall"});
  const Json span = span_in(run.file, {"--span", "checkout"});
  run.check_percentiles(span);
  CHECK(span.at("method") == "api");
  CHECK(cause_in(span, "rebuild_index").at("state") == "running");
  CHECK(span_in(run.file, {"--span", "queued"}).at("count") == 1);
}

}  // namespace
}  // namespace stacktap::test

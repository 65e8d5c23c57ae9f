// What the product says of Java programs. tests/runtimes/jvms.sh runs these on every version, and the hidden ones too.
#include <catch2/catch.hpp>
#include <regex>
#include <set>
#include <sstream>

#include "tests/runtimes/jvms.h"
#include "tests/runtimes/stopped_threads.h"
#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

using Catch::Contains;

const Launch kAsUser{.user = User::unprivileged};
const std::string kWorker = "a worker whose name is long: \xcf\x80";

class JavaRecording {
 public:
  /// Of a JVM that stacktap starts.
  JavaRecording(const Arguments& options, const Arguments& command) {
    const Outcome outcome = stacktap(Arguments{"run", "-f", file_} + options + Arguments{"--"} + command, kAsUser);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
  }

  /// Of one that runs, until `is_enough`.
  JavaRecording(const Arguments& options, const Process& jvm, const std::function<bool()>& is_enough) {
    jvm.wait_for_output("ready");
    const Outcome started = stacktap(Arguments{"start"} + options + Arguments{jvm.id()}, kAsUser);
    INFO(started.err);
    REQUIRE(started.status == 0);
    REQUIRE(eventually(is_enough));
    REQUIRE(stacktap({"stop", "-f", file_, jvm.id()}, kAsUser).status == 0);
  }

  [[nodiscard]] std::string report(const Arguments& options) const {
    return stacktap(Arguments{"report"} + options + Arguments{file_}).out;
  }

  [[nodiscard]] Stacks stacks(const Arguments& options = {}) const {
    Stacks found;
    std::istringstream lines(report(Arguments{"-o", "collapsed"} + options));
    for (std::string line; std::getline(lines, line);)
      found[line.substr(0, line.rfind(' '))] += static_cast<int>(std::stoll(line.substr(line.rfind(' '))));
    return found;
  }

 private:
  Scratch directory_;
  std::string file_ = directory_ / "java.stacktap";
};

Arguments flags_for(const std::string& mode) {
  // Compiling all that the JDK runs as it starts would take many seconds.
  if (mode == "-Xcomp") return {mode, "-XX:CompileCommand=compileonly,Work*::*"};
  return {mode};
}

/// Until the JVM has used this much more CPU time.
std::function<bool()> cpu_time_of(const Process& jvm, std::chrono::milliseconds wanted) {
  return [pid = jvm.pid(), wanted, start = std::chrono::nanoseconds(-1)]() mutable {
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return true;
    const auto used = std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    if (start.count() < 0) start = used;
    return used - start >= wanted;
  };
}

// Over 12 rounds the standard error is under half a point, and 0.8 points for a thread that is often preempted.
void check_split(const std::string& which, const std::string& mode, bool attached) {
  SKIP_UNLESS(!java(which).empty(), "there is no " + which + " JDK");
  INFO(which << ' ' << mode << (attached ? ", attached" : ", launched"));
  const Arguments command = java_work(which, "split", flags_for(mode));
  std::optional<JavaRecording> recording;
  if (attached) {
    // It waits before its rounds, so that the profile has whole ones.
    const Scratch gate;
    const Process jvm(command + Arguments{"12", gate / "open"}, kAsUser);
    recording.emplace(Arguments{}, jvm, [&] {
      std::filesystem::create_directory(gate / "open");
      return jvm.out().find("done") != std::string::npos;
    });
  } else {
    recording.emplace(Arguments{}, command + Arguments{"12"});
  }
  const JsonReport report(recording->report({"-o", "json", "--thread", "^" + kWorker + "$"}));
  INFO(recording->report({"-o", "collapsed", "-t"}));
  const double heavy = report.share("Work.split_heavy");
  const double share = heavy / (heavy + report.share("Work.split_light"));
  if (std::getenv("STACKTAP_JAVA") != nullptr)
    WARN(mode << (attached ? " attached: " : " launched: ") << share << " heavy, " << report.rooted_share << " rooted");
  CHECK(share == Approx(0.75).margin(0.03));
  CHECK(report.rooted_share >= 0.99);
  CHECK(report.named_share >= 0.99);
  CHECK(recording->stacks().share(";JavaCalls::call_helper;call_stub;java.lang.Thread.run;.*;Work.repeat;.*;Work.split;"
                                  "Work.split_heavy",
                                  "Work.split_heavy") >= 0.99);
}

void check_views(const std::string& which) {
  SKIP_UNLESS(!java(which).empty(), "there is no " + which + " JDK");
  const Process jvm(
      java_work(which, "inlined", {"-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=inline,Work::*"}), kAsUser);
  jvm.wait_for_output("ready");
  REQUIRE(eventually(cpu_time_of(jvm, 300ms)));
  const JavaRecording recording({}, jvm, cpu_time_of(jvm, 1500ms));

  // Of 375 samples, the standard error is 2.2 points.
  const Stacks stacks = recording.stacks();
  INFO(stacks.text());
  CHECK(stacks.share(";Work.inlined;Work.inlined_heavy;Work.spin$", "Work.inlined") == Approx(0.75).margin(0.11));
  CHECK(stacks.share(";Work.inlined;Work.inlined_light;Work.spin$", "Work.inlined") == Approx(0.25).margin(0.11));

  const std::string json = recording.report({"-o", "json"});
  CHECK(std::regex_search(json, std::regex(R"("own": ?\[\s*\{\s*"name": ?"Work.spin")")));
  CHECK(std::regex_search(json, std::regex(R"("language": ?"java")")));
  CHECK(recording.stacks({"--mine=inlined_"}).share("inlined_(heavy|light)$", "Work.") > 0.9);
  CHECK_THAT(recording.report({"-o", "source", "--source-dir", JAVA_SOURCES}),
             Contains("value * 6364136223846793005L"));
}

void check_sleepers(const std::string& which, const Arguments& flags) {
  SKIP_UNLESS(!java(which).empty(), "there is no " + which + " JDK");
  const Process jvm(java_work(which, "sleep", flags), kAsUser);
  jvm.wait_for_output("ready");
  const std::array<std::string, 4> waits{
      kWorker + ".*;java.lang.Thread.run;.*;Work.sleep;java.lang.Thread.sleep.*;JVM_Sleep",
      "a thread that is blocked.*;java.lang.Thread.run;.*;Work.blocked;.*ObjectMonitor::",
      "a thread that is parked.*;Work.parked;java.util.concurrent.CountDownLatch.await;.*;Unsafe_Park",
      "main.*;JavaMain;.*;Work.main;java.lang.Thread.join;"};
  std::string text;
  const bool shows_all = eventually([&] {
    text = stacktap({"-e", "wall", "-d", "0.3", "-t", "-o", "collapsed", jvm.id()}, kAsUser).out;
    return std::ranges::all_of(waits,
                               [&](const std::string& wait) { return std::regex_search(text, std::regex(wait)); });
  });
  INFO(text);
  CHECK(shows_all);
  CHECK_THAT(stacktap({"stacks", jvm.id()}, kAsUser).out,
             Contains("(a thread that is parked") && Contains("Work.parked  Work.java:"));
}

void check_churn(const std::string& which) {
  SKIP_UNLESS(!java(which).empty(), "there is no " + which + " JDK");
  const Stacks stacks = JavaRecording({"-i", "1ms"}, java_work(which, "churn") + Arguments{"100"}).stacks();
  const std::regex made(
      R"(Churn.lane(\d);Churn.use;Churn\$Made(\d+)\.applyAsLong(;Churn\$Made\2\.inner\2)?(?!.*Made))");
  std::set<std::string> classes;
  for (const auto& [stack, count] : stacks) {
    if (stack.find(".applyAsLong") == std::string::npos || stack.starts_with("[truncated]")) continue;
    INFO(stack);
    std::smatch found;
    REQUIRE(std::regex_search(stack, found, made));
    CHECK(std::stoi(found[2]) % 7 == std::stoi(found[1]));
    classes.insert(found[2]);
  }
  CHECK(classes.size() >= 20);
}

}  // namespace

TEST_CASE("Java's shares are right, launched and attached") {
  check_split("installed", "-Xmixed", true);
  check_split("installed", "-Xint", false);
  check_split("installed", "-Xcomp", false);
}

TEST_CASE("the newest Java's shares are right, launched and attached") {
  check_split("newest", "-Xmixed", false);
  check_split("newest", "-Xint", true);
  check_split("newest", "-Xcomp", true);
}

TEST_CASE("Java's shares are right in the other ways", "[.]") {
  check_split("installed", "-Xmixed", false);
  check_split("installed", "-Xint", true);
  check_split("installed", "-Xcomp", true);
}

TEST_CASE("inlined Java methods have their shares, lines and owners") { check_views("installed"); }
TEST_CASE("inlined methods of the newest Java have their shares, lines and owners") { check_views("newest"); }

TEST_CASE("sleeping Java threads have their stacks and names") { check_sleepers("installed", {}); }
TEST_CASE("sleeping threads of the newest Java have their stacks and names") {
  check_sleepers("newest", {"-XX:-UseG1GC", "-XX:+UseZGC"});
  check_sleepers("newest", {"-XX:+UseCompactObjectHeaders"});
}

TEST_CASE("a Java class is never taken for one that was unloaded") { check_churn("installed"); }
TEST_CASE("a class of the newest Java is never taken for one that was unloaded") { check_churn("newest"); }

TEST_CASE("Java's stubs and JNI code are in one stack with their callers") {
  SKIP_UNLESS(!java("installed").empty(), "there is no JDK");
  const Process jvm(java_work("installed", "library"), kAsUser);
  const Stacks stacks = JavaRecording({}, jvm, cpu_time_of(jvm, 1500ms)).stacks();
  INFO(stacks.text());
  CHECK(stacks.share("Work.library;Work.library_deflate;.*;Java_java_util_zip_Deflater_\\w+;.*deflate") > 0);
  CHECK(stacks.share("Work.library;Work.library_(copy|sine);.*(\\w+_arraycopy|libm(Pow|Sin))$") > 0);
  CHECK(stacks.rooted_share() >= 0.98);
}

TEST_CASE("a Java stack is whole inside an intrinsic that pushes") {
  SKIP_UNLESS(!java("installed").empty(), "there is no JDK");
  const Process jvm(java_work("installed", "compare", {"-Xbatch", "-XX:-TieredCompilation"}), kAsUser);
  const Stacks stacks = JavaRecording({}, jvm, cpu_time_of(jvm, 1000ms)).stacks();
  INFO(stacks.text());
  CHECK(stacks.share("Work.repeat;.*;Work.compare", "Work.compare") >= 0.95);
}

TEST_CASE("a virtual thread shows under its carrier") {
  SKIP_UNLESS(!java("newest").empty(), "there is no newest JDK");
  const Stacks stacks = JavaRecording({}, java_work("newest", "virtual") + Arguments{"10"}).stacks();
  INFO(stacks.text());
  CHECK(stacks.share("ForkJoinWorkerThread.run;.*Continuation.run;.*Work.mounted_turn;Work.spin", "Work.spin") >= 0.95);
}

TEST_CASE("much time in Java's collector is a finding, and alloc says what it does not see") {
  SKIP_UNLESS(!java("installed").empty(), "there is no JDK");
  const JavaRecording recording({"-e", "cpu,alloc"}, java_work("installed", "garbage") + Arguments{"8"});
  CHECK_THAT(recording.report({"-o", "json"}), Contains("garbage_collection") && Contains("native memory only"));
}

}  // namespace stacktap::test

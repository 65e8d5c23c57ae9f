// --loop, --keep, --delay and --trigger.
#include <csignal>

#include "tests/production/common.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

Arguments run_service(const Arguments& options, const std::string& program, const std::string& seconds) {
  return Arguments{helper(), "run"} + options + Arguments{"--", target("service"), program, seconds};
}

TEST_CASE("periods add up to the whole, and their room is used again") {
  const Desk desk;
  const Arguments program{target("service"), "ever_new_stacks", "3"};
  // A period needs 2,500 frames or so, and the run ten times that.
  const std::string output = desk.output_of(
      GENERATE(true, false)
          ? Arguments{helper(), "run", "--loop", "250ms", "-b", "12000", "-f", "p-%p-%t.stacktap", "--"} + program
          : Arguments{"env", "LD_PRELOAD=" + agent(), "STACKTAP=loop=250ms,frames=12000,file=p-%n.stacktap"} + program);
  CHECK(desk.files().size() >= 6);
  const JsonReport whole = desk.report(desk.files());
  CHECK(whole.total / 1e9 == Approx(told(output, "cpu")).epsilon(0.02));
  CHECK(whole.share("turn_left") > 0.9);
  CHECK(whole.lost == 0);
}

TEST_CASE("only the newest files are kept, and none that was there before goes") {
  const Desk desk;
  desk.output_of({"touch", "p-000001.json"});
  desk.output_of(run_service({"--loop", "100ms", "--keep", "3", "-f", "p-%n.json"}, "long_lived", "2"));
  const Arguments files = desk.files();
  REQUIRE(files.size() == 4);
  CHECK(read_file(files[0]).empty());
  CHECK(files[1] > desk / "p-000002.json");
  CHECK(JsonReport(read_file(files[3])).event == "cpu");
}

TEST_CASE("blocks, waits and sleeps that outlast a period are neither lost nor doubled") {
  const Desk desk;
  const std::string output = desk.output_of(run_service(
      {"-e", "alloc,lock,wall", "-i", "1k", "--live", "--loop", "200ms", "-f", "%n.stacktap"}, "long_lived", "2"));
  constexpr double kLeaked = 20 << 20;
  const Arguments files = desk.files();
  const JsonReport midway = desk.report({"--live", files.at(files.size() / 2)});
  CHECK(midway.functions.at("kept_a_while").self == Approx(kLeaked).epsilon(0.01));
  for (const JsonReport& at_end : {desk.report({"--live", files.back()}), desk.report(Arguments{"--live"} + files)}) {
    CHECK(at_end.functions.at("leaks").self == Approx(kLeaked).epsilon(0.01));
    CHECK(at_end.share("kept_a_while") == 0);
  }
  CHECK(desk.report(files).functions.at("leaks").self == Approx(kLeaked).epsilon(0.01));
  for (const std::string event : {"lock", "wall"}) {
    CHECK(desk.report(Arguments{"-e", event} + files).functions.at("waits_for_mutex").total / 1e9 ==
          Approx(told(output, "waited")).epsilon(0.1));
  }
}

TEST_CASE("a full disk is reported, and harms neither the program nor earlier files") {
  const Desk desk;
  SKIP_UNLESS(run({"unshare", "-Urm", "true"}, desk.launch()).status == 0, "there are no user namespaces here");
  const Outcome outcome = desk.run_with_small_disk(R"("$0" run --loop 100ms -f small/%n.json -- "$1" long_lived 2)");
  CHECK_THAT(outcome.out, Contains("waited"));
  CHECK_THAT(outcome.err, Contains("No space left on device") && Contains("earlier files stay"));
  REQUIRE(desk.files() == Arguments{desk / "000001.json", desk / "000002.json"});
  for (const std::string& file : desk.files()) CHECK(JsonReport(read_file(file)).event == "cpu");
}

TEST_CASE("a delay leaves the start out") {
  const Desk desk;
  desk.output_of(run_service({"--delay", "1s", "-f", "out.stacktap"}, "in_two_phases", "0.5"));
  const JsonReport report = desk.report({"out.stacktap"});
  CHECK(report.share("starting_up") == 0);
  CHECK(report.functions.at("serving").total / 1e9 == Approx(0.5).epsilon(0.1));
  CHECK(report.total / 1e9 == Approx(0.5).epsilon(0.1));
}

TEST_CASE("a trigger saves a spike, and the last seconds before a crash") {
  const Desk desk;
  // On a crowded machine, a busy thread gets only a small part of a core.
  desk.output_of(run_service({"--trigger", "cpu>4%", "-f", "spike.stacktap"}, "quiet_spike_quiet", "1"));
  CHECK(desk.report({"spike.stacktap"}).share("spike") > 0.9);

  const Outcome crashed =
      run(run_service({"--trigger", "cpu>900%", "-f", "crash.stacktap"}, "crashing", "0"), desk.launch());
  CHECK(crashed.status == 128 + SIGSEGV);
  // A process that is killed cannot account for its last few ticks, which are a tenth of so short a life.
  const JsonReport last = desk.report({"crash.stacktap"});
  CHECK(last.total / 1e9 == Approx(0.2).margin(0.03));
  CHECK(last.share("last_words") > 0.9 * (1 - last.share("[unsampled]")));
  CHECK(last.share("[unsampled]") < 0.25);

  desk.output_of(run_service({"--trigger", "rss>1G", "-f", "calm.stacktap"}, "long_lived", "0.2"));
  CHECK(desk.files().size() == 2);
}

TEST_CASE("a dump reaches back over the periods that have ended") {
  const Desk desk;
  const Process program({target("spin"), "600"}, desk.launch());
  program.wait_for_output("ready");
  desk.output_of({helper(), "start", "--loop", "100ms", "--keep", "1", "-f", "latest.stacktap", program.id()});
  let_work(program.pid(), 1);
  CHECK(JsonReport(desk.output_of({helper(), "dump", "-o", "json", program.id()})).total / 1e9 > 0.95);
  CHECK(JsonReport(desk.output_of({helper(), "dump", "-o", "json", "--from", "-0.7s", program.id()}))
            .share("spin_heavy") > 0.3);
  desk.output_of({helper(), "stop", program.id()});
  CHECK(desk.files() == Arguments{desk / "latest.stacktap"});
}

TEST_CASE("stop does not give a pattern for the name of a file") {
  const Desk desk;
  const Process program({target("spin"), "600"}, desk.launch());
  program.wait_for_output("ready");
  desk.output_of({helper(), "start", "--loop", "1h", "-f", "%p.stacktap", program.id()});
  CHECK_THAT(stacktap({"stop", program.id()}, desk.launch()).err, Contains("%p.stacktap, with each % filled in"));
  CHECK(eventually([&] { return desk.files() == Arguments{desk / (program.id() + ".stacktap")}; }));
}

TEST_CASE("wrong options for continuous profiling are refused before anything starts") {
  const auto [options, cause] =
      GENERATE(table<Arguments, std::string>({{{"--loop", "soon"}, "no period"},
                                              {{"--keep", "3"}, "Add --loop"},
                                              {{"--trigger", "cpu"}, "no trigger"},
                                              {{"--loop", "1", "-f", "/nowhere/%t.stacktap"}, "cannot write in"}}));
  const Outcome outcome = stacktap(Arguments{"run"} + options + Arguments{"--", "echo", "ran"});
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, Contains(cause));
}

}  // namespace
}  // namespace stacktap::test

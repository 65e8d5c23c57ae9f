// A profile that the recorder takes in parts, and a recording that grows as it does.
#include <csignal>

#include "tests/production/common.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

/// So small a table is taken in a part several times a second.
const Arguments kSmallTable{"-b", "16000"};

bool has_samples(const Desk& desk, const std::string& file) {
  const Outcome outcome = stacktap({"report", "-o", "json", file}, desk.launch());
  return outcome.status == 0 && JsonReport(outcome.out).samples > 0;
}

TEST_CASE("one profile has more stacks than its table holds at once") {
  const Desk desk;
  const std::string file = GENERATE("out.stacktap", "out.json");
  // These need about 2,500 nodes, of a table of 1,500.
  const std::string output = desk.output_of(Arguments{helper(), "run", "-f", file} + kSmallTable +
                                            Arguments{"--", target("service"), "ever_new_stacks", "2"});
  REQUIRE(desk.files() == Arguments{desk / file});
  const JsonReport whole = file == "out.json" ? JsonReport(read_file(desk / file)) : desk.report({file});
  CHECK(whole.total / 1e9 == Approx(told(output, "cpu")).epsilon(0.02));
  CHECK(whole.share("turn_left") > 0.9);
  CHECK(whole.lost == 0);
  CHECK(whole.notes.empty());
}

TEST_CASE("blocks and waits that outlast a part keep their thread, and count once") {
  const Desk desk;
  const std::string output = desk.output_of({helper(), "run", "-e", "alloc,lock,wall", "-i", "1k", "--live", "-f",
                                             "out.stacktap", "--", target("service"), "long_lived", "2.5"});
  const JsonReport live = desk.report({"--live", "--thread", "service", "out.stacktap"});
  CHECK(live.functions.at("leaks").self == Approx(20 << 20).epsilon(0.01));
  CHECK(live.share("kept_a_while") == 0);
  for (const std::string event : {"lock", "wall"}) {
    CHECK(desk.report({"-e", event, "out.stacktap"}).functions.at("waits_for_mutex").total / 1e9 ==
          Approx(told(output, "waited")).epsilon(0.1));
  }
  CHECK(desk.report({"-e", "lock", "--focus", "waits_for_mutex", "out.stacktap"}).samples == 1);
}

TEST_CASE("a recorder that is killed leaves a recording that opens, and says that it is not whole") {
  const Desk desk;
  const Arguments options = GENERATE(Arguments{"-f", "out.stacktap"}, Arguments{}, Arguments{"--loop", "1h"});
  Process program({target("service"), "ever_new_stacks", "600"}, desk.launch());
  Process recorder(Arguments{helper(), "-d", "600"} + kSmallTable + options + Arguments{program.id()}, desk.launch());
  const auto kept = [&] {
    Arguments files = desk.files();
    std::erase_if(files, [](const std::string& file) { return file.ends_with(".tmp"); });
    return files;
  };
  const bool is_kept = eventually([&] { return kept().size() == 1 && has_samples(desk, kept().front()); });
  CAPTURE(options, kept(), recorder.err());
  REQUIRE(is_kept);
  kill(recorder.pid(), SIGKILL);
  recorder.wait();

  const JsonReport left = desk.report(kept());
  CHECK(left.share("turn_left") > 0.9);
  CHECK_THAT(left.notes, Contains("unfinished"));
  kill(program.pid(), SIGTERM);
  CHECK(program.wait().status == 128 + SIGTERM);
}

TEST_CASE("a program that is launched without -f finds no new file in its directory") {
  const Desk desk;
  const Desk temporary;
  const Outcome outcome = stacktap(
      Arguments{"run"} + kSmallTable +
          Arguments{"--", "sh", "-c",
                    R"(until ls "$TMPDIR" | grep partial; do "$0" ever_new_stacks 0.3 >/dev/null; done; ls -A)",
                    target("service")},
      {.environment = {"TMPDIR=" + temporary.path().string()}, .directory = desk.path(), .user = User::unprivileged});
  CHECK_THAT(outcome.out, Catch::Matches("sh-[0-9-]+\\.partial\n"));
  CHECK(temporary.files().empty());
  REQUIRE(desk.files().size() == 1);
  CHECK(desk.report(desk.files()).share("turn_left") > 0.5);
}

TEST_CASE("a disk that fills keeps the start of the recording, and the whole is saved elsewhere") {
  const Desk desk;
  SKIP_UNLESS(run({"unshare", "-Urm", "true"}, desk.launch()).status == 0, "there are no user namespaces here");
  const Outcome outcome = desk.run_with_small_disk(
      R"("$0" run -b 16000 -i 2ms -f small/cut.stacktap -- "$1" ever_new_stacks 2; echo status $?)");
  CHECK_THAT(outcome.out, Contains("status 1"));
  CHECK_THAT(outcome.err, Contains("No space left on device") && Contains("saved service-"));
  const Arguments files = desk.files();
  REQUIRE(files.size() == 2);
  const JsonReport cut = desk.report({files[0]});
  const JsonReport whole = desk.report({files[1]});
  CHECK_THAT(cut.notes, Contains("unfinished"));
  CHECK((cut.samples > 0 && cut.samples < whole.samples));
  CHECK(whole.total / 1e9 == Approx(told(outcome.out, "cpu")).epsilon(0.02));
}

}  // namespace
}  // namespace stacktap::test

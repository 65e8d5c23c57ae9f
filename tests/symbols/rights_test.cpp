// Root reports on programs and recordings of other users, who choose the paths in them.
#include <unistd.h>

#include <catch2/catch.hpp>

#include "tests/support/product.h"
#include "tests/support/skip.h"
#include "tests/symbols/workshop.h"

namespace stacktap::test {
namespace {

using Catch::Contains;

/// The program runs as an ordinary user, and is recorded by root.
std::string record_as_root(const Workshop& shop) {
  const Process program({"sh", "-c", "while :; do ./app; done"},
                        {.directory = shop.path(), .user = User::unprivileged});
  std::string recording = shop / "app.stacktap";
  REQUIRE(eventually([&] {
    stacktap({"-d", "0.5", "-f", recording, program.id()});
    return stacktap({"report", "-o", "collapsed", recording}).out.find("subject::outer") != std::string::npos;
  }));
  return recording;
}

std::string reported_by_root(const Arguments& arguments) {
  const Outcome outcome = stacktap(Arguments{"report"} + arguments);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

TEST_CASE("root's report shows no source that the target's user could not read") {
  SKIP_UNLESS(geteuid() == 0, "it takes root");
  const Workshop shop;
  shop.shell(kBuild);
  const std::string recording = record_as_root(shop);
  const std::vector<Arguments> views{{"-o", "source"}, {"-o", "samples", "--fields", "+srccode"}};
  for (const Arguments& view : views)
    CHECK_THAT(reported_by_root(view + Arguments{recording}), Contains("// hot line"));
  const std::string page_with_source = reported_by_root({"-o", "html", recording});

  shop.shell("chmod 600 inner.h");
  for (const Arguments& view : views) {
    CHECK_THAT(reported_by_root(view + Arguments{recording}), !Contains("// hot line"));
    CHECK_THAT(reported_by_root(view + Arguments{recording, recording}), !Contains("// hot line"));
  }
  CHECK(reported_by_root({"-o", "html", recording}).size() < page_with_source.size());

  shop.shell("mkdir -m 700 private; mv inner.h private");
  CHECK_THAT(reported_by_root({"-o", "source", "--source-dir", shop / "private", recording}), Contains("// hot line"));
  shop.shell("mkdir public; ln -s ../private/inner.h public");
  CHECK_THAT(reported_by_root({"-o", "source", "--source-dir", shop / "public", recording}), !Contains("// hot line"));
}

TEST_CASE("a recording that belongs to another user gets that user's rights, whatever it says") {
  SKIP_UNLESS(geteuid() == 0, "it takes root");
  const Workshop shop;
  shop.shell(kBuild + "; chmod 600 inner.h");
  const std::string recording = shop / "app.stacktap";
  REQUIRE(stacktap({"run", "-f", recording, "--", shop / "app"}).status == 0);
  CHECK_THAT(reported_by_root({"-o", "source", recording}), Contains("// hot line"));
  shop.shell("chown 54321 app.stacktap");
  CHECK_THAT(reported_by_root({"-o", "source", recording}), !Contains("// hot line") && Contains("inner.h"));
}

TEST_CASE("root reads no debug file that the target's user could not, unless told where") {
  SKIP_UNLESS(geteuid() == 0, "it takes root");
  const Workshop shop;
  const std::string split = "; objcopy --only-keep-debug app app.debug; objcopy -g --add-gnu-debuglink=app.debug app";
  const bool has_dwo_files = GENERATE(false, true);
  shop.shell(kBuild + (has_dwo_files ? " -gsplit-dwarf; chmod 600 *.dwo" : split + "; chmod 600 app.debug"));
  const std::string recording = record_as_root(shop);
  CHECK_THAT(reported_by_root({"-o", "collapsed", recording}),
             Contains("subject::outer") && !Contains("subject::inner"));
  if (!has_dwo_files) {
    CHECK_THAT(reported_by_root({"-o", "collapsed", "--debug-dir", shop.path(), recording}),
               Contains("subject::inner"));
  }
}

}  // namespace
}  // namespace stacktap::test

// The C API, from programs that link to it or open it.
#include "tests/production/common.h"

namespace stacktap::test {
namespace {

TEST_CASE("two labelled routes get their true shares") {
  const Desk desk;
  const double truth = told(desk.output_of({target("api_user"), "routes", "4"}), "checkout");
  const auto total_of = [&](const std::string& label) {
    return desk.report({"routes.stacktap", "--label", label}).total;
  };
  const double checkout = total_of("route=/checkout");
  const double search = total_of("route=/search");
  CHECK(checkout / (checkout + search) == Approx(truth).margin(0.06));
  CHECK(total_of("tenant=a") == Approx(search).epsilon(0.02));
  CHECK_THAT(desk.output_of({helper(), "report", "--group", "route", "-o", "collapsed", "routes.stacktap"}),
             Contains("/checkout") && Contains("/search"));
}

TEST_CASE("a program starts, pauses, dumps and stops its own profile, and sees nothing of the helper") {
  const Desk desk;
  const std::string as_subreaper = GENERATE("0", "1");
  desk.output_of({target("api_user"), "life_cycle", as_subreaper});
  CHECK(desk.files() == Arguments{desk / "dumped.txt", desk / "stopped.json"});
  CHECK_THAT(read_file(desk / "dumped.txt"), Contains(";measured "));
  const JsonReport report(read_file(desk / "stopped.json"));
  CHECK(report.share("measured") > 0.8);
  CHECK(report.share("left_out") == 0);
}

TEST_CASE("the C API's errors name the cause") {
  const std::vector<std::string> lines = lines_of(Desk().output_of({target("api_user"), "errors", "0"}));
  const Arguments causes{"ready",
                         "no profile is running",
                         "no profile is running",
                         "'nothing' is no event",
                         "which the C API needs",
                         "cannot write /nowhere/out.json",
                         "already running",
                         "unknown extension",
                         "240 bytes",
                         "16,000 sets"};
  REQUIRE(lines.size() == causes.size());
  for (std::size_t i = 0; i < causes.size(); ++i) CHECK_THAT(lines[i], Contains(causes[i]));
}

TEST_CASE("the C API works through dlopen") {
  const Desk desk;
  desk.output_of({target("api_opener"), agent()});
  CHECK(desk.report({"opened.stacktap", "--label", "job=seven"}).share("labelled_work") > 0.9);
}

}  // namespace
}  // namespace stacktap::test

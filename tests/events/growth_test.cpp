// What `--live` says of a leak beside caches, against the rate that the program kept itself.
#include <nlohmann/json.hpp>

#include "tests/events/measured.h"

using namespace stacktap::test;
using Catch::Contains;

namespace {

nlohmann::json live_report(const Measured& run) {
  return nlohmann::json::parse(run.report({"--live", "-o", "json"}).out);
}

void check_leak_is_first(const nlohmann::json& report, double rate) {
  const nlohmann::json& growth = report.at("growth");
  INFO(growth.dump());
  CHECK(growth.at(0).at("name") == "leaks");
  CHECK(growth.at(0).at("bytes_per_second") == within(0.2, rate));
  CHECK(growth.at(1).at("bytes_per_second") == 0);
  REQUIRE(report.at("findings").size() == 1);
  CHECK(report.at("findings").at(0).at("kind") == "leak");
}

}  // namespace

TEST_CASE("a leak of a twentieth of the caches comes first, with its rate") {
  const Measured run({target("growing"), "leak", "3"}, {{"live"}, GENERATE(WayIn::launched, WayIn::attached)});
  check_leak_is_first(live_report(run), run.truth.at("rate"));
  CHECK_THAT(run.report({"--live"}).out, Contains("A likely leak: leaks (growing.cpp:") && Contains("RSS  |"));
  CHECK_THAT(run.report({}).out, Contains("A likely leak"));
  CHECK_THAT(run.report({"-o", "growth=1"}).out, Contains("leaks <- ") && !Contains("_cache"));
}

TEST_CASE("caches alone get no finding") {
  const Measured run({target("growing"), "caches", "3"}, {{"live"}, GENERATE(WayIn::launched, WayIn::attached)});
  const nlohmann::json report = live_report(run);
  INFO(report.at("growth").dump());
  CHECK(report.at("growth").size() >= 4);
  CHECK(report.at("findings") == nlohmann::json::array());
}

TEST_CASE("growth that no hook sees is said to be unseen") {
  const Measured run({target("growing"), "unseen", "2"}, {{"live"}});
  const nlohmann::json report = live_report(run);
  CHECK(report.at("findings").at(0).at("kind") == "unseen_growth");
  CHECK(report.at("memory").at("unseen_bytes_per_second") == within(0.3, run.truth.at("rate")));
}

TEST_CASE("periods that are merged show the growth of the whole run") {
  const Scratch scratch;
  const Launch launch{.directory = scratch.path(), .user = User::unprivileged};
  const Outcome outcome = stacktap::test::stacktap(
      {"run", "--live", "--loop", "400ms", "-f", "%n.stacktap", "--", target("growing"), "leak", "3"}, launch);
  REQUIRE(outcome.status == 0);
  Arguments report{"report", "--live", "-o", "json"};
  for (const auto& file : std::filesystem::directory_iterator(scratch.path())) report.push_back(file.path());
  REQUIRE(report.size() > 6);
  check_leak_is_first(nlohmann::json::parse(stacktap::test::stacktap(report).out),
                      std::stod(outcome.out.substr(outcome.out.find("rate") + 4)));
}

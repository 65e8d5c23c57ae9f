#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

using nlohmann::json;

TEST_CASE("json gives totals, health and functions") {
  const json parsed = json::parse(report(typical_profile(), {.output = "json"}));
  CHECK(parsed["event"] == "cpu");
  CHECK(parsed["unit"] == "nanoseconds");
  CHECK(parsed["samples"] == 175);
  CHECK(parsed["total"] == 1000 * kMillisecond);
  CHECK(parsed["unsampled"] == 100 * kMillisecond);
  CHECK(parsed["duration"] == 2000 * kMillisecond);
  CHECK(parsed["rate"].get<double>() == Approx(175 / 0.9));
  CHECK(parsed["rooted_share"].get<double>() == Approx(8.0 / 9));
  CHECK(parsed["named_share"].get<double>() == Approx(8.0 / 9));
  CHECK(parsed["lost"] == 3);
  CHECK(parsed["losses"][0]["reason"] == "table_full");
  CHECK(parsed["notes"].size() == 1);
  CHECK(parsed["processes"][0]["total"] == 900 * kMillisecond);
  CHECK(parsed["threads"][1] == json::parse(R"({"tid":11,"pid":10,"name":"worker","samples":25,"total":200000000})"));
  CHECK(parsed["functions"][0]["module"] == "libc.so.6");
  CHECK(parsed["functions"][1] == json::parse(R"({"name":"walk","module":"app","self":300000000,"total":700000000,
                                                  "self_samples":75,"total_samples":125})"));
  CHECK_FALSE(parsed.contains("groups"));
}

TEST_CASE("json lists each thread's functions with -t") {
  const json parsed = json::parse(report(typical_profile(), {.output = "json", .tree = {.threads = true}}));
  REQUIRE(parsed["groups"].size() == 3);
  CHECK(parsed["groups"][0]["name"] == "[main tid=10]");
  CHECK(parsed["groups"][0]["functions"][1]["total"] == 600 * kMillisecond);
  CHECK(parsed["functions"][1]["total"] == 700 * kMillisecond);
}

TEST_CASE("json stays valid for any name, and for no samples") {
  const json hostile = json::parse(report(make_profile({{"a\"\x1b\xff", 1, 4}}), {.output = "json"}));
  CHECK(hostile["functions"][0]["name"] == "a\"\x1b\xef\xbf\xbd");
  const json empty = json::parse(report(make_profile({}), {.output = "json"}));
  CHECK(empty["samples"] == 0);
  CHECK(empty["rate"].is_null());
  CHECK(empty["functions"] == json::array());
}

}  // namespace
}  // namespace stacktap::report::testing

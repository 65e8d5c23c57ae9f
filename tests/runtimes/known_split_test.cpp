#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/events/measured.h"
#include "tests/runtimes/programs.h"

namespace stacktap::test {
namespace {

/// Of a program that runs until it is killed, once the profile holds `wanted` samples.
JsonReport profile_of(const Arguments& command, WayIn way, int wanted) {
  const Launch launch{.user = User::unprivileged};
  const bool is_launched = way == WayIn::launched;
  Process process(is_launched ? Arguments{helper(), "run", "-i", "500us", "--"} + command : command, launch);
  process.wait_for_output("ready");
  const std::string pid =
      is_launched
          ? std::to_string(std::stoi(read_file("/proc/" + process.id() + "/task/" + process.id() + "/children")))
          : process.id();
  if (!is_launched) REQUIRE(stacktap({"start", "-i", "500us", pid}, launch).status == 0);
  REQUIRE(eventually([&] {
    std::this_thread::sleep_for(200ms);
    return nlohmann::json::parse(stacktap({"status", "-o", "json", pid}, launch).out).value("samples", 0) >= wanted;
  }));
  return JsonReport(stacktap({"stop", "-o", "json", pid}, launch).out);
}

}  // namespace

TEST_CASE("musl, Go and static programs show their known split to an ordinary user") {
  constexpr int kSamples = 4500;  // Three points are then more than 4.5 standard errors.
  const auto [name, way] = GENERATE(table<std::string, WayIn>({{"split_musl", WayIn::attached},
                                                               {"split_musl_static", WayIn::launched},
                                                               {"split_static_cpp", WayIn::attached},
                                                               {"installed_stripped", WayIn::launched},
                                                               {"installed_pie", WayIn::attached}}));
  SKIP_UNLESS(may_count("user"), "an ordinary user may not open perf events here");
  SKIP_UNLESS(!program(name).empty(), "the compiler of " + name + " is not installed");
  INFO(name);
  const JsonReport profile = profile_of({program(name), "main", "2000000000"}, way, kSamples);
  const std::string package = name.starts_with("installed") ? "main." : "";
  const double heavy = profile.share(package + "heavy");
  CHECK(heavy / (heavy + profile.share(package + "light")) == Approx(0.75).margin(0.03));
  CHECK(profile.rooted_share >= 0.99);
}

}  // namespace stacktap::test

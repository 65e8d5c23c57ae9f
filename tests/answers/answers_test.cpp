// Whether the default report of a real program names what its author planted, and nothing where nothing is.
#include <algorithm>
#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

using Catch::Contains;

struct Planted {
  std::string program;
  std::string guilty;
  std::string line;     ///< Its file, and as much of its number as the compiler cannot change.
  std::string finding;  ///< The kind; empty if no rule is about its cause.
};

class Recorded {
 public:
  explicit Recorded(const Arguments& command) {
    const Outcome outcome = stacktap(Arguments{"run", "-f", file_, "--"} + command);
    REQUIRE(outcome.status == 0);
    output = outcome.out;
    std::istringstream text(stacktap({"report", file_}).out);
    for (std::string line; std::getline(text, line); ++lines) {
      const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
      columns = std::max(columns, std::ranges::count_if(line, starts_character));
      overview += line + '\n';
      if (lines < 10) opening = overview;
    }
    json = nlohmann::json::parse(stacktap({"report", "-o", "json", file_}).out);
    for (const auto& finding : json.at("findings")) findings.insert(finding.at("kind").get<std::string>());
  }

  std::string output;
  std::string overview;
  std::string opening;  ///< Its first ten lines.
  int lines = 0;
  std::ptrdiff_t columns = 0;
  nlohmann::json json;
  std::set<std::string> findings;

 private:
  Scratch scratch_;
  std::string file_ = scratch_ / "run.stacktap";
};

void check_answer(const Planted& planted) {
  const bool has_debug_data = GENERATE(true, false);
  const Recorded recorded({PLANTED_DIR "/" + planted.program + (has_debug_data ? "" : "_bare")});
  INFO(recorded.overview);
  CHECK_THAT(recorded.opening, Contains(planted.guilty));
  if (has_debug_data) CHECK_THAT(recorded.opening, Contains(planted.line));
  if (!planted.finding.empty()) CHECK(recorded.findings.contains(planted.finding));
  if (planted.finding != "hardly_ran")
    CHECK_THAT(recorded.json.at("own").at(0).at("name").get<std::string>(), Contains(planted.guilty));
  CHECK(recorded.lines <= 40);
  CHECK(recorded.columns <= 80);
  CHECK_THAT(recorded.overview, !Contains("__libc_start") && !Contains(" start_thread") && !Contains("stacktap::"));
}

TEST_CASE("the overview opens with the guilty function of a C program") {
  check_answer(GENERATE(Planted{"sorting", "first_name", "sorting.c:12"},
                        Planted{"small_writes", "append_to_log", "small_writes.c:8", "kernel"},
                        Planted{"fresh_pages", "fill_scratch", "fresh_pages.c:", "kernel"},
                        Planted{"spin_lock", "count_hits", "spin_lock.c:1", "spinning"},
                        Planted{"polling", "wait_for_reply", "polling.c:7", "hardly_ran"}));
}

TEST_CASE("the overview opens with the guilty function of a C++ program") {
  check_answer(GENERATE(Planted{"list_nodes", "shop::queue_orders", "list_nodes.cpp:1", "allocator"},
                        Planted{"throwing", "is_number", "throwing.cpp:", "exceptions"},
                        Planted{"front_erase", "rotate", "front_erase.cpp:11", "copying"},
                        Planted{"idle_pool", "route_requests", "idle_pool.cpp:13", "one_thread"}));
}

TEST_CASE("the overview opens with the guilty function of a Rust program") {
  SKIP_UNLESS(std::filesystem::exists(PLANTED_DIR "/hashing"), "rustc is not installed");
  check_answer(GENERATE(Planted{"hashing", "hashing::count_distinct", "hashing.rs:10"},
                        Planted{"cloning", "Config::last_host", "cloning.rs:13", "allocator"}));
}

TEST_CASE("no rule fires on a healthy program") {
  Recorded recorded({PLANTED_DIR "/healthy", GENERATE("arithmetic", "sorting", "reporting", "counting", "delegating")});
  INFO(recorded.overview);
  // On a crowded machine it does wait for a CPU. Its own count of that must bear the finding out.
  if (std::stod(recorded.output) > 0.25) recorded.findings.erase("cpu_wait");
  CHECK(recorded.findings.empty());
  CHECK(recorded.json.at("samples") >= 60);
}

}  // namespace
}  // namespace stacktap::test

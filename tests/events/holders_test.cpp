// The holder's side of `lock`, against the waiting that programs timed themselves.
#include <nlohmann/json.hpp>

#include "tests/events/measured.h"

using namespace stacktap::test;
using Catch::Contains;

namespace {

/// Seconds of blame by function.
std::map<std::string, double> holders_of(const Measured& run) {
  std::map<std::string, double> holders;
  const auto report = nlohmann::json::parse(run.report({"-o", "json"}).out);
  for (const auto& holder : report.at("holders")) holders[holder.at("name")] = holder.at("total").get<double>() / 1e9;
  return holders;
}

}  // namespace

TEST_CASE("a slow holder among quick ones gets its share of the blame") {
  const Measured run({target("holding"), "slow_and_quick", "200"},
                     {{"event=lock"}, GENERATE(WayIn::launched, WayIn::attached)});
  const JsonReport holders = run.json({"-e", "lock:holders"});
  CAPTURE(run.truth.at("slow_holder"), run.truth.at("quick_holder"), holders.share("slow_holder"));
  CHECK(run.largest_error(holders) < 5);
  CHECK(holders.total <= 1.05 * run.json().total);
  CHECK_THAT(run.report({}).out, Contains("Who held the locks") && Contains("from slow_holder"));
  CHECK_THAT(run.report({"-o", "breakdown"}).out, Contains("while held by hold_table"));
  CHECK_THAT(run.report({"-e", "lock:holders", "-o", "breakdown"}).out, Contains("shared_table (mutex)"));
}

TEST_CASE("the function that frees a lock is blamed, whatever the lock's kind and however it is called") {
  const Measured run({target(GENERATE("holding", "holding_without_plt")), "every_kind", "3"}, {{"event=lock"}});
  auto holders = holders_of(run);
  for (const auto& [holder, seconds] : run.truth) {
    CAPTURE(holder);
    CHECK(holders[holder] == within(0.4, seconds));
  }
  for (const char* innocent : {"locks_again", "reads_briefly", "produces", "app_mutex_unlock"})
    CHECK_FALSE(holders.contains(innocent));
}

TEST_CASE("a forked child is not blamed for its parent's waiters") {
  const auto holders = holders_of(Measured({target("holding"), "fork", "1"}, {{"event=lock:holders"}}));
  CHECK(holders.contains("holds_across_fork"));
  CHECK_FALSE(holders.contains("unlocks_in_child"));
}

// Whether spikes and differences are found where they are, and only there.
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {
namespace {

void record_case(const Recording& recording, const std::string& name, const std::string& amount) {
  output_of(test::run(recording.run() + Arguments{test::target("eventful"), name, amount}));
}

bool overview_has(const std::string& name, const std::string& text) {
  const Recording recording;
  record_case(recording, name, "20");
  return output_of(test::stacktap({"report", "--hide", "^work", recording.file()})).find(text) != std::string::npos;
}

}  // namespace

void spike_section() {
  double flagged = 0;
  for (int run = 0; run < 10; ++run) flagged += overview_has("steady", "Spike:") ? 1 : 0;
  print({"steady runs of 20 s that are flagged, of 10", flagged, "", {}, at_most(0)});
  print({"a burst of 300 ms in 20 s is flagged and named",
         overview_has("burst", "Spike: sudden_burst") ? 1.0 : 0,
         "",
         {},
         at_least(1)});
}

void diff_section() {
  const auto alarm = [](const std::string& fetch_cost) {
    const std::array<Recording, 2> runs;
    record_case(runs[0], "requests", "1");
    record_case(runs[1], "requests", fetch_cost);
    return test::stacktap({"diff", "--hide", "^work", "--fail-above", "5%", runs[0].file(), runs[1].file()}).err;
  };
  double alarms = 0;
  for (int pair = 0; pair < 20; ++pair) alarms += alarm("1").empty() ? 0 : 1;
  print({"alarms of diff in 20 pairs of unchanged runs", alarms, "", {}, at_most(1)});
  const std::string named = alarm("1.3");
  const bool is_alone = std::ranges::count(named, '(') == (named.find("the total") == std::string::npos ? 1 : 2);
  print({"it names a function 30% slower, and no other",
         is_alone && named.find("fetch") != std::string::npos ? 1.0 : 0,
         "",
         {},
         at_least(1)});
}

}  // namespace stacktap::bench

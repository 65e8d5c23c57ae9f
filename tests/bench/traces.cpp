// What branch traces cost the target.
#include "report/analysis/health.h"
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {

void trace_section() {
  const Arguments probe{test::target("bench_gaps"), "whole"};
  const Recording recording;
  Numbers lost;
  for (int round = 0; round < 3; ++round)
    lost.push_back(numbers_from(recording.run({"-e", "trace"}) + probe).at(0) - numbers_from(probe).at(0));
  const report::Profile profile = recording.read();
  require(!profile.run.traces.empty(), "no trace was taken");
  print({"CPU that a busy thread loses under -e trace", 100 * median(lost), "%", {}, at_most(2)});
  print({"traces in a second of its CPU", report::assess(profile, 0).rate.value_or(0), ""});
}

}  // namespace stacktap::bench

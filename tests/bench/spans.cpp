// What spans cost the target.
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"

namespace stacktap::bench {

void spans_section() {
  const std::string probe = test::target("bench_spans");
  for (const auto& [rate, name] : {std::pair{"1000", "1,000"}, std::pair{"1000000", "a million"}}) {
    const Recording recording;
    const double loss = numbers_from(recording.run({"--span", "served"}) + Arguments{probe, "calls", rate}).at(0);
    const report::Span span = recording.read().run.spans.at(0);
    require(span.method == report::SpanMethod::breakpoints && !span.calls.empty(), "breakpoints timed no call");
    require(std::string_view(rate) != "1000" || span.unwatched == 0, "1,000 calls a second were not all watched");
    print({std::string("time lost to breakpoints at ") + name + " calls a second", 100 * loss, "%", {}, at_most(2)});
  }
  const Recording recording;
  const double recorded = numbers_from(recording.run() + Arguments{probe, "api"}).at(0);
  require(!recording.read().run.spans.empty(), "no span of the C API was recorded");
  print({"a span of the C API, while it is recorded", recorded, "ns", {}, at_most(60)});
  print({"a span of the C API, while nothing is profiling", numbers_from({probe, "api"}).at(0), "ns"});
}

}  // namespace stacktap::bench

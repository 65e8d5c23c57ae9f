#include "record/sources/spans/period_spans.h"

#include "report/model/spans.h"

namespace stacktap {

report::Span& PeriodSpans::span(std::string_view name, report::SpanMethod method) {
  return report::span_named(spans_, name, method);
}

void PeriodSpans::fill(SnapshotBuilder& period) const {
  std::vector<report::Index> threads;
  threads.reserve(threads_.size());
  for (const Thread& thread : threads_) threads.push_back(period.thread(thread.process, thread.tid, thread.name));
  for (const report::Span& gathered : spans_) {
    for (report::Call& call : period.run().spans.emplace_back(gathered).calls) {
      call.end = std::clamp(call.end, period.start(), period.end()) - period.start();
      if (call.thread != report::kNone) call.thread = threads[call.thread];
    }
  }
}

}  // namespace stacktap

#include "record/sources/spans/period_spans.h"

#include "report/model/spans.h"

namespace stacktap {

report::Span& PeriodSpans::span(std::string_view name, report::SpanMethod method) {
  return report::span_named(spans_, name, method);
}

void PeriodSpans::fill(SnapshotBuilder& part) const {
  std::vector<report::Index> threads;
  threads.reserve(threads_.size());
  for (const Thread& thread : threads_) threads.push_back(part.thread(thread.process, thread.tid, thread.name));
  for (const report::Span& gathered : spans_) {
    for (report::Call& call : part.run().spans.emplace_back(gathered).calls) {
      call.end = std::clamp(call.end, part.start(), part.end()) - part.start();
      if (call.thread != report::kNone) call.thread = threads[call.thread];
    }
  }
}

}  // namespace stacktap

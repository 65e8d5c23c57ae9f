// How each way of starting a profile takes up `--span`.
#pragma once

#include "record/recorder/recorder.h"
#include "record/sources/spans/function_spans.h"
#include "record/system/errors.h"
#include "report/options.h"

namespace stacktap {

/// Before any process joins. Null if the options name no function.
inline FunctionSpans* add_function_spans(Recorder& recorder, const report::ReportOptions& options) {
  if (options.filter.span.empty()) return nullptr;
  return &recorder.add_source<FunctionSpans>(recorder.targets, options.filter.span, options.sources.debug_directories);
}

/// Once the processes have been seen. Throws std::invalid_argument, with the candidates, if the name is of no use.
inline void check_span_function(FunctionSpans* spans) {
  if (const std::string complaint = spans != nullptr ? spans->locator().complaint() : ""; !complaint.empty())
    wrong_call("{}", complaint);
}

}  // namespace stacktap

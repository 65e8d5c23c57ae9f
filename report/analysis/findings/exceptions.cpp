// Much of the time is in throwing exceptions, or in panics.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"

namespace stacktap::report::rules {

std::string exceptions(const Evidence& evidence) {
  constexpr double kLeastShare = 0.2;
  static const Pattern kNames(
      R"(^(__cxa_(re)?throw|_Unwind_(RaiseException|Resume\w*)|std::(rethrow_exception|__throw_\w+)|runtime\.gopanic)$|)"
      R"((^|::)(rust_panic|rust_begin_unwind)$|^std::panicking::begin_panic)",
      "");
  const LibraryTime time = evidence.time_in(kNames);
  if (time.share < kLeastShare) return "";
  return fmt::format("{} is in throwing exceptions{}. {}", time.amount, time.callers, time.next_step());
}

}  // namespace stacktap::report::rules

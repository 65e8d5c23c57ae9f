// Much of the time is in copying memory.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"

namespace stacktap::report::rules {

std::string copying(const Evidence& evidence) {
  constexpr double kLeastShare = 0.25;
  static const Pattern kNames(
      R"(^(__)?(w?mem(cpy|move|pcpy)|st[rp]n?cpy)(_(avx|sse|ssse|evex|erms|chk)\w*|@plt)?$|)"
      R"(^std::(__)?(uninitialized_)?copy(_n|_backward|_move_a\d?)?(<|$)|^runtime\.(memmove|duffcopy)$)",
      "");
  const LibraryTime time = evidence.time_in(kNames);
  if (time.share < kLeastShare) return "";
  return fmt::format("{} is in copying memory{}. {}", time.amount, time.callers, time.next_step());
}

}  // namespace stacktap::report::rules

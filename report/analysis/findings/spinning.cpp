// Much of the time is in spinning on locks, or in taking and releasing them.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"

namespace stacktap::report::rules {

std::string spinning(const Evidence& evidence) {
  constexpr double kLeastShare = 0.25;
  static const Pattern kNames(
      R"(^_*(GI_+)?(pthread_(spin|mutex|rwlock)_\w*lock\w*|lll_lock_\w+|sched_yield|mtx_(un)?lock|s_lock|_?mm_pause)$|)"
      R"((?i:(^|::|\.)\(?\*?spin_?(lock|mutex)(_?(acquire|lock))?\)?($|::|\.))|^gomp_\w*barrier_wait|)"
      R"(^std::(atomic_flag::test_and_set|__atomic_base<.*>::(exchange|compare_exchange))|)"
      R"(^core::(hint::spin_loop|sync::atomic::atomic_(swap|compare_exchange))|::(lock|read|write)_contended$|)"
      R"(^parking_lot::.*lock_slow$|^(internal/)?sync\.\(\*(RW)?Mutex\)\.)",
      "");
  const LibraryTime time = evidence.time_in(kNames, /*with_spin_waits=*/true);
  if (time.share < kLeastShare) return "";
  return fmt::format("{} is in spinning on locks or taking them{}. {}", time.amount, time.callers, time.next_step());
}

}  // namespace stacktap::report::rules

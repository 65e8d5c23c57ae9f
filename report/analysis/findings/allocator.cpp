// Much of the time is in the allocator.
#include <fmt/core.h>

#include "report/analysis/findings/rules.h"

namespace stacktap::report::rules {

std::string allocator(const Evidence& evidence) {
  constexpr double kLeastShare = 0.25;
  static const Pattern kNames(
      R"(^(x|z|ztry|g_|je_|tc_|mi_|_rjem_|__libc_|_int_)?(malloc|calloc|realloc|free|cfree|memalign)(_usable)?(@plt)?$|)"
      R"(^(posix_memalign|aligned_alloc|palloc0?|repalloc|pfree)$|^operator (new|delete)|^lib(je|tc|mi)malloc|)"
      R"(__(rust|rdl)_(alloc|dealloc|realloc)|^runtime\.(mallocgc|gcBgMarkWorker|bgsweep)\b)",
      "");
  const LibraryTime time = evidence.time_in(kNames);
  if (time.share < kLeastShare) return "";
  return fmt::format("{} is in the allocator{}. {}", time.amount, time.callers,
                     time.function.starts_with("runtime.") ? time.next_step() : "-e alloc shows who allocates what.");
}

}  // namespace stacktap::report::rules

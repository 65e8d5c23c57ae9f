// What becomes of a thread's time in the kernel.
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

TEST_CASE("a thread that waits in io_uring is sampled in user code, and the report says what that leaves out") {
  SKIP_UNLESS(syscall(SYS_io_uring_setup, 1, nullptr) == -1 && errno == EFAULT, "io_uring is switched off");
  const Outcome outcome =
      stacktap({"run", "-o", "json", "-f", "/dev/stdout", "--", target("corpus"), "ring_waits_through_libc"});
  REQUIRE(outcome.status == 0);
  const JsonReport report(outcome.out);
  CHECK(report.share("corpus_work") > 0);
  CHECK_THAT(report.notes, Catch::Contains("wait in io_uring_enter"));
}

TEST_CASE("a program without io_uring keeps its samples in the kernel") {
  const Outcome outcome = stacktap({"run", "-o", "json", "-f", "/dev/stdout", "--", "dd", "if=/dev/urandom",
                                    "of=/dev/null", "bs=64k", "count=1000", "status=none"});
  const JsonReport report(outcome.out);
  CHECK(report.share("read") + report.share("__libc_read") + report.share("__GI___libc_read") > 0.5);
  CHECK_THAT(report.notes, !Catch::Contains("io_uring"));
}

}  // namespace
}  // namespace stacktap::test

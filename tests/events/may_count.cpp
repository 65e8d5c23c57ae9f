// may_count user|kernel: exits with 0 if the kernel lets this user count its own events there.
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string_view>

int main(int argc, char** argv) {
  perf_event_attr event{.type = PERF_TYPE_SOFTWARE, .size = sizeof event, .config = PERF_COUNT_SW_PAGE_FAULTS};
  event.exclude_kernel = argc > 1 && std::string_view(argv[1]) == "user" ? 1 : 0;
  event.exclude_hv = 1;
  return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) >= 0 ? 0 : 1;
}

// Sees the process end, and libraries go.
#include "agent/host/exit_hooks.h"

#include <sys/resource.h>
#include <sys/single_threaded.h>

#include <cstdlib>

#include "agent/host/hook.h"
#include "agent/host/proc_file.h"
#include "agent/host/process.h"
#include "agent/host/profile.h"
#include "agent/sample/loaded_module.h"

namespace stacktap::agent {
namespace {

void read_proc(store::ExitRecord& record) noexcept {
  // The process's I/O includes that of the children that it has reaped.
  rusage children{};
  raw_syscall(SYS_getrusage, RUSAGE_CHILDREN, &children);
  FileStart buffer;
  std::string_view io = read_start_of(children.ru_minflt == 0 ? "/proc/self/io" : "/proc/thread-self/io", buffer);
  record.has_io = io.empty() ? 0 : 1;
  // The lines are rchar, wchar, syscr, syscw, read_bytes and write_bytes.
  for (std::uint64_t* sum : {&record.io_bytes, &record.io_operations, &record.disk_bytes}) {
    *sum = 0;
    for (int line = 0; line < 2; ++line) {
      take_item(io, ' ');
      *sum += take_number(io);
    }
  }
  std::string_view schedule = read_start_of("/proc/thread-self/schedstat", buffer);
  take_number(schedule);
  if (!schedule.empty()) record.queued = take_number(schedule) + 1;
}

/// Only a handler of `on_exit` learns what `main` returned. A preloaded library's runs after every destructor.
constinit bool has_exit_handler = false;

[[gnu::constructor]] void watch_exit() noexcept {
  const ErrnoKept errno_kept;
  has_exit_handler = is_interposed() && on_exit([](int code, void*) { finish_profile(code); }, nullptr) == 0;
}

[[gnu::destructor]] void on_unload() noexcept {
  if (!has_exit_handler) finish_profile();
}

}  // namespace

void write_exit_record(store::ExitRecord& record, std::optional<int> code) noexcept {
  rusage usage{};
  raw_syscall(SYS_getrusage, RUSAGE_SELF, &usage);
  record.voluntary_switches = usage.ru_nvcsw;
  record.involuntary_switches = usage.ru_nivcsw;
  record.minor_faults = usage.ru_minflt;
  record.major_faults = usage.ru_majflt;
  record.had_one_thread = __libc_single_threaded;
  record.has_code = code ? 1 : 0;
  record.code = static_cast<std::uint8_t>(code.value_or(0));
  // Another thread could notice a descriptor, and a seccomp filter could punish opening one.
  if (*glibc.thread_count == 1 && host.unfollowed_child != host.pid) {
    const SignalsBlocked blocked;
    read_proc(record);
  }
  record.time.store(monotonic_now(), std::memory_order_release);
}

STACKTAP_HOOK(void, _exit, (int status)) {
  finish_profile(status);
  STACKTAP_NEXT(_exit)(status);
}

STACKTAP_HOOK(void, _Exit, (int status)) {
  finish_profile(status);
  STACKTAP_NEXT(_Exit)(status);
}

STACKTAP_HOOK(void, quick_exit, (int status)) {
  finish_profile(status);
  STACKTAP_NEXT(quick_exit)(status);
}

STACKTAP_HOOK(int, dlclose, (void* library)) {
  ++closing_libraries;
  if (!host.dormant) wait_until([] { return guessing_walks == 0; }, 1000);
  const int result = STACKTAP_NEXT(dlclose)(library);
  --closing_libraries;
  return result;
}

}  // namespace stacktap::agent

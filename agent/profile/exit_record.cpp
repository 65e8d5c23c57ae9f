#include "agent/profile/exit_record.h"

#include <sys/resource.h>

#include "agent/process/proc_file.h"
#include "agent/process/process.h"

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
      while (!io.empty() && (io.front() < '0' || io.front() > '9')) io.remove_prefix(1);
      *sum += take_number(io);
    }
  }
  // The kernel makes each directory on the way, for a new process, and the thread's are two more.
  std::string_view schedule =
      read_start_of(own_tid() == host.pid ? "/proc/self/schedstat" : "/proc/thread-self/schedstat", buffer);
  take_number(schedule);
  if (!schedule.empty()) record.queued = take_number(schedule) + 1;
}

}  // namespace

void write_exit_record(store::ExitRecord& record, std::optional<int> code) noexcept {
  rusage usage{};
  raw_syscall(SYS_getrusage, RUSAGE_SELF, &usage);
  const auto nanoseconds_of = [](timeval time) { return store::nanoseconds_of({time.tv_sec, time.tv_usec * 1000}); };
  record.user_time = nanoseconds_of(usage.ru_utime);
  record.system_time = nanoseconds_of(usage.ru_stime);
  record.voluntary_switches = usage.ru_nvcsw;
  record.involuntary_switches = usage.ru_nivcsw;
  record.minor_faults = usage.ru_minflt;
  record.major_faults = usage.ru_majflt;
  record.had_one_thread = has_had_one_thread() ? 1 : 0;
  record.has_code = code ? 1 : 0;
  record.code = static_cast<std::uint8_t>(code.value_or(0));
  // Another thread could notice a descriptor, and a seccomp filter could punish opening one.
  if (*glibc.thread_count == 1 && host.unfollowed_child != host.pid) {
    const SignalsBlocked blocked;
    read_proc(record);
  }
  record.time.store(monotonic_now(), std::memory_order_release);
}

}  // namespace stacktap::agent

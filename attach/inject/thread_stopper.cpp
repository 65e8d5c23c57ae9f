#include "attach/inject/thread_stopper.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <atomic>
#include <bit>
#include <cstring>
#include <random>

#include "attach/inject/tracee.h"
#include "record/remote/program_watch.h"
#include "record/remote/remote_python.h"
#include "record/system/clock.h"
#include "record/system/errors.h"

namespace stacktap {
namespace {

void copy_stack(const RemoteProcess& process, StoppedSample& sample) {
  const iovec local{sample.stack.data(), sample.stack.size()};
  const iovec remote{reinterpret_cast<void*>(sample.registers.sp()), sample.stack.size()};
  // The first is quicker, and Docker's older filters forbid it.
  ssize_t size = process_vm_readv(sample.tid, &local, 1, &remote, 1, 0);
  if (size < 0)
    size = pread(process.memory_file().get(), local.iov_base, local.iov_len, static_cast<off_t>(sample.registers.sp()));
  sample.stack_size = static_cast<std::size_t>(std::max<ssize_t>(size, 0));

  RemoteMemory memory(process.memory_file());
  sample.chain[0] = sample.registers.pc();
  sample.chain_size = 1;
  for (Address fp = sample.registers.fp(); sample.chain_size < sample.chain.size() && fp >= kPageSize;
       ++sample.chain_size) {
    if (!memory.read(fp + unwind::kWord, sample.chain[sample.chain_size]) || !memory.read(fp, fp)) break;
  }
}

/// One program in one process, in the tracer.
class StoppedProgram {
 public:
  StoppedProgram(pid_t pid, bool is_new) : process_(pid), trampoline_(process_, Trampoline::Room::optional) {
    clock_getcpuclockid(pid, &clock_);
    for (const pid_t tid : proc::threads_of(pid)) {
      if (!is_new) threads_[tid].charged = proc::schedule_of(tid).value_or(proc::Schedule{}).cpu;
    }
  }

  [[nodiscard]] bool is_gone() const { return is_address_space_gone(process_.memory_file()); }

  /// Calls `use` for each thread that runs, and has used `least` of CPU time since its last sample.
  void sample(std::uint64_t least, StoppedSample& sample, const std::function<void()>& use) {
    constexpr std::uint32_t kIdleTurn = 8;
    const std::uint64_t cpu = read_clock(clock_).value_or(0);
    if (std::exchange(cpu_, cpu) == cpu) return;
    if (rounds_++ % kIdleTurn == 0) list_threads();
    for (auto& [tid, thread] : threads_) {
      if (thread.idle_rounds++ >= kIdleTurn && thread.idle_rounds % kIdleTurn != 0) continue;
      const auto schedule = proc::schedule_of(tid);
      if (!schedule) continue;
      if (std::exchange(thread.cpu, schedule->cpu) != thread.cpu) thread.idle_rounds = 0;
      if (thread.cpu < thread.charged + least || !take(tid, sample)) continue;
      sample.weight = thread.cpu - std::exchange(thread.charged, thread.cpu);
      use();
    }
  }

 private:
  struct Thread {
    std::uint64_t charged = 0;
    std::uint64_t cpu = 0;
    std::uint32_t idle_rounds = 0;
  };

  void list_threads() {
    std::map<pid_t, Thread> present;
    for (const pid_t tid : proc::threads_of(process_.pid())) present[tid] = threads_[tid];
    threads_ = std::move(present);
  }

  /// A program may load it at any time, and most never do.
  void look_for_python() {
    constexpr std::uint32_t kStopsPerSearch = 1024;
    if (python_.build() != nullptr || (!std::has_single_bit(++stops_) && stops_ % kStopsPerSearch != 0)) return;
    if (stops_ > 1) process_.reload_mappings();
    python_.look_in_all_modules();
  }

  void copy_python(StoppedSample& sample) {
    const std::string bytes =
        python_.build() != nullptr ? python_.read_stack(sample.registers.sp(), sample.tid, false).encode() : "";
    sample.python_size = bytes.size() <= sample.encoded_python.size() ? bytes.size() : 0;
    bytes.copy(sample.encoded_python.data(), sample.python_size);
  }

  bool take(pid_t tid, StoppedSample& sample) {
    look_for_python();
    // A sleeper is left alone. This is the last thing before the stop, so that it has little time to fall asleep.
    if (has_tracee() || !proc::read(tid, "syscall").starts_with("running")) return false;
    const Deadline deadline;
    const Tracee thread(tid, trampoline_);
    if (thread.stop() == Tracee::Stop::ended || is_gone()) return false;
    sample.pid = process_.pid();
    sample.tid = tid;
    sample.time = now();
    sample.is_in_call = call_of(thread.registers()).has_value();
    sample.registers = trampoline_.program_registers(thread.registers());
    copy_stack(process_, sample);
    copy_python(sample);
    return true;
  }

  RemoteProcess process_;
  Trampoline trampoline_;
  RemotePython python_{process_};
  std::uint32_t stops_ = 0;
  clockid_t clock_ = 0;
  std::uint64_t cpu_ = 0;
  std::uint32_t rounds_ = 0;
  std::map<pid_t, Thread> threads_;
};

/// False once the helper has let go of its end.
bool pause_while_wanted(const Fd& socket, std::uint64_t time) {
  pollfd end{socket.get(), POLLIN};
  const timespec span = timespec_of(time);
  return ppoll(&end, 1, &span, nullptr) == 0;
}

}  // namespace

/// It outlives a tracer, so that the next one knows its work.
struct ThreadStopper::Shared {
  struct Entry {
    std::atomic<pid_t> pid;
    mutable std::atomic<bool> is_new;
  };
  std::atomic<std::size_t> used;
  std::array<Entry, std::size_t{1} << 14U> entries;
};

void ThreadStopper::trace(const Shared& shared, const Fd& socket, std::uint64_t interval) {
  std::map<pid_t, std::unique_ptr<StoppedProgram>> programs;
  std::minstd_rand random(std::random_device{}());
  const auto sample = std::make_unique<StoppedSample>();
  const auto send_sample = [&] {
    std::array<iovec, 2> parts{{{sample.get(), offsetof(StoppedSample, stack) + sample->stack_size},
                                {sample->encoded_python.data(), sample->python_size}}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    sendmsg(socket.get(), &message, MSG_NOSIGNAL);
  };
  // At uneven distances, so that the stops match no loop.
  for (std::uint64_t next = now(); !has_tracee() && pause_while_wanted(socket, next - std::min(next, now()));) {
    next = now() + interval / 2 + random() % interval;
    std::erase_if(programs, [](const auto& entry) { return !entry.second || entry.second->is_gone(); });
    for (const Shared::Entry& entry : std::span(shared.entries).first(shared.used)) {
      const pid_t pid = entry.pid;
      if (pid == 0) continue;
      try {
        auto& program = programs[pid];
        if (!program) program = std::make_unique<StoppedProgram>(pid, entry.is_new.exchange(false));
        program->sample(interval / 4, *sample, send_sample);
      } catch (const std::runtime_error&) {
        continue;  // It has ended, or has become another user's. Its time is left unsampled.
      }
    }
  }
}

ThreadStopper::ThreadStopper(std::uint64_t interval)
    : shared_(static_cast<Shared*>(
          mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  std::array<int, 2> ends{};
  if (shared_ == MAP_FAILED || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_with_errno("cannot start the tracer");
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  const int room = 16 * sizeof(StoppedSample);
  setsockopt(theirs.get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  keeper_ = fork();
  if (keeper_ < 0) fail_with_errno("cannot start the tracer");
  if (keeper_ != 0) return;

  // A tracer ends when it cannot let go of a thread, which only its end does then. The keeper starts the next.
  setsid();
  close_all_but(theirs.get());
  let_go_of_streams();
  while (pause_while_wanted(theirs, 0)) {
    const pid_t tracer = fork();
    if (tracer == 0) trace(*shared_, theirs, interval);
    if (tracer <= 0) break;
    TEMP_FAILURE_RETRY(waitpid(tracer, nullptr, 0));
    pause_while_wanted(theirs, interval);
  }
  _exit(0);
}

ThreadStopper::~ThreadStopper() {
  shutdown(socket_.get(), SHUT_RDWR);
  socket_ = {};
  TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
  munmap(shared_, sizeof(Shared));
}

void ThreadStopper::add(pid_t pid, bool is_new) {
  auto* entry = std::ranges::find(shared_->entries, 0, [](const Shared::Entry& known) { return known.pid.load(); });
  if (entry == shared_->entries.end()) fail("stops can sample {} processes at once", shared_->entries.size());
  entry->is_new = is_new;
  entry->pid = pid;
  shared_->used = std::max<std::size_t>(shared_->used, entry - shared_->entries.begin() + 1);
}

void ThreadStopper::remove(pid_t pid) {
  for (Shared::Entry& entry : std::span(shared_->entries).first(shared_->used)) {
    if (entry.pid == pid) entry.pid = 0;
  }
}

bool ThreadStopper::receive(StoppedSample& sample) const {
  if (recv(socket_.get(), &sample, sizeof sample, MSG_DONTWAIT) <= 0) return false;
  const char* after_stack = reinterpret_cast<const char*>(&sample) + offsetof(StoppedSample, stack) + sample.stack_size;
  std::memmove(sample.encoded_python.data(), after_stack, sample.python_size);
  return true;
}

}  // namespace stacktap

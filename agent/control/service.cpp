#include "agent/control/service.h"

#include <linux/close_range.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <charconv>
#include <limits>
#include <mutex>

#include "agent/control/requests.h"
#include "agent/control/unwatched_thread.h"
#include "agent/glibc/thread_interruption.h"
#include "agent/process/process.h"
#include "agent/profile/profile.h"
#include "core/arch/native/system_calls.h"
#include "core/protocol/protocol.h"

namespace stacktap::agent {
namespace {

struct Service {
  FutexLock lock;  ///< Held to start or stop the thread.
  pthread_t thread{};
  bool running = false;
  bool wanted = false;
  bool forbidden = false;
  std::atomic<pid_t> tid = 0;  ///< Set once the thread can be told to stop.
  std::atomic<bool> listening = false;
  std::atomic<void*> pausing_thread = nullptr;
  std::array<pollfd, 3> events{};  ///< The order to stop, the door and the listener.
};
constinit Service service;

/// glibc ends the process when its count of threads falls to zero. The service thread is left out of that count, so
/// the program's last thread still runs `exit`, and this one never does.
void count_service_thread(int change) noexcept {
  std::atomic_ref(*glibc.thread_count).fetch_add(static_cast<unsigned>(change));
}

/// Answers one connection. Returns false once the agent has detached.
bool answer(int connection, bool trusted) noexcept {
  static constinit protocol::Request request;
  static constinit protocol::Reply reply;
  constexpr int kTimeoutSeconds = 2;
  int fd = -1;
  bool detached = false;
  reply = {};
  protocol::set_timeout(connection, kTimeoutSeconds);
  if (!trusted && !protocol::is_own_user_or_root(protocol::peer_of(connection))) {
    reply.result = protocol::Result::refused;
  } else if (!protocol::receive(connection, request, fd) || request.version != store::kInterfaceVersion) {
    reply.result = protocol::Result::wrong_version;
  } else if (request.command != protocol::Command::detach || host.interposed) {
    carry_out(request, fd, reply);
  } else if (const std::unique_lock lock(service.lock, std::try_to_lock); lock) {
    carry_out(request, fd, reply);
    service.running = service.wanted = false;
    detached = true;
  } else {
    reply.result = protocol::Result::busy;
  }
  if (fd >= 0) close(fd);
  if (detached) raw_syscall(SYS_close_range, 0, connection - 1, 0);  // Frees the address before the helper hears.
  protocol::send(connection, reply);
  close(connection);
  return !detached;
}

/// A connection sent through the door, or -1.
int take_from_door(int door) noexcept {
  std::uint64_t knock = 0;
  int connection = -1;
  protocol::receive(door, knock, connection);
  return connection;
}

/// glibc does not see a thread end by a bare `exit` call, as the child of `clone` does. If that was the program's last
/// thread, this ends the process with its status.
void end_if_left_alone() noexcept {
  constexpr int kThreadsField = 20;
  constexpr int kStatusField = 52;
  std::array<char, 1024> text{};
  const long file = raw_syscall(SYS_openat, AT_FDCWD, "/proc/self/stat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  raw_syscall(SYS_read, file, text.data(), text.size() - 1);
  raw_syscall(SYS_close, file);
  std::string_view fields(text.data());
  fields.remove_prefix(fields.rfind(')') + 1);
  if (!fields.starts_with(" Z ")) return;
  for (int field = 2; field < kStatusField; ++field) {
    // The first thread is counted until the process ends.
    if (take_item(fields, ' ') != "2" && field == kThreadsField) return;
  }
  int status = 0;
  std::from_chars(fields.begin(), fields.end(), status);
  raw_syscall(SYS_exit_group, WEXITSTATUS(status));
}

void serve() noexcept {
  change_mask(SIG_SETMASK, ~bit_of(kCredentialsSignal));
  service.tid = own_tid();
  raw_syscall(SYS_prctl, PR_SET_NAME, protocol::kServiceThreadName);

  std::array<int, 2> door{};
  const bool has_own_table = raw_syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
  if (!has_own_table || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, door.data()) != 0) return;
  static_assert(protocol::kDoorFd == 0, "the first descriptor of an empty table");
  auto& events = service.events;
  events[1] = {door[1], POLLIN};
  events[2] = {protocol::listen_as(protocol::Listener::agent, {host.pid_namespace, host.pid}), POLLIN};
  service.listening = true;

  constexpr int kCheckRecorderMilliseconds = 200;
  const int idle_milliseconds = host.interposed ? -1 : 1000;
  std::uint64_t next_look = 0;
  for (;;) {
    const int timeout = end_profile_if_over() ? idle_milliseconds : kCheckRecorderMilliseconds;
    const long ready = old_call::poll(kRawSyscall, events, timeout);
    if (monotonic_now() >= next_look) {
      end_if_left_alone();
      next_look = monotonic_now() + std::uint64_t{kCheckRecorderMilliseconds} * 1'000'000;
    }
    if (ready == 0 || ready == -EINTR) continue;
    if (ready < 0 || events[0].revents != 0) break;
    const bool by_door = events[1].revents != 0;
    const int connection = by_door ? take_from_door(door[1]) : accept4(events[2].fd, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection < 0 && !by_door && errno == EMFILE) break;
    if (connection >= 0 && !answer(connection, by_door)) {
      glibc.detach_thread(pthread_self());
      break;
    }
  }
  raw_syscall(SYS_close_range, 0, ~0U, 0);
}

void* run_service(void* /*unused*/) {
  serve();
  count_service_thread(+1);
  return nullptr;
}

int start_thread() noexcept {
  service.tid = 0;
  service.listening = false;
  service.events[0].fd = -1;
  const int error = create_unwatched_thread(service.thread, run_service);
  if (error == 0) count_service_thread(-1);
  service.running = error == 0;
  return error;
}

/// The thread has no descriptor that another could write to, and a signalfd would wake it at every signal to the
/// process. So a descriptor that is not open ends its next `poll`, and a signal the one that it is in.
void stop_thread() noexcept {
  while (service.tid == 0) raw_syscall(SYS_sched_yield);
  std::atomic_ref(service.events[0].fd) = std::numeric_limits<int>::max();
  const ThreadInterruption interruption(service.tid);
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  glibc.join_thread(service.thread, nullptr);
  pthread_setcancelstate(cancel_state, nullptr);
  // A join returns a moment before the kernel stops counting the thread.
  while (raw_syscall(SYS_tgkill, host.pid.load(), service.tid.load(), 0) == 0) raw_syscall(SYS_sched_yield);
  service.running = false;
}

}  // namespace

int start_service() noexcept {
  // A borrowed thread may be the one that holds the lock.
  const std::unique_lock lock(service.lock, std::try_to_lock);
  if (!lock) return EBUSY;
  if (service.forbidden) return EPERM;
  service.wanted = true;
  return service.running ? 0 : start_thread();
}

bool start_service_and_wait() noexcept {
  constexpr int kMostMilliseconds = 5000;
  int error = 0;
  wait_until([&] { return (error = start_service()) != EBUSY; }, kMostMilliseconds);
  return error == 0 && wait_until([] { return service.listening.load(); }, kMostMilliseconds);
}

void forget_service() noexcept {
  service.lock.reset();
  service.pausing_thread = nullptr;
  service.running = false;
  service.wanted = service.wanted && host.interposed;
}

void resume_service_in_child() noexcept {
  const ErrnoKept errno_kept;
  if (service.wanted && is_active()) start_service();
}

ServicePause::ServicePause() noexcept {
  // Hooks nest: `initgroups` may load a module that calls `prctl`.
  if (!service.wanted || service.pausing_thread == __builtin_thread_pointer() || !is_active()) return;
  const ErrnoKept errno_kept;
  service.lock.lock();
  service.pausing_thread = __builtin_thread_pointer();
  paused_ = true;
  if (service.running) stop_thread();
}

ServicePause::~ServicePause() {
  if (!paused_) return;
  const ErrnoKept errno_kept;
  if (service.wanted) start_thread();
  service.pausing_thread = nullptr;
  service.lock.unlock();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): only a pause may do this.
void ServicePause::for_good() noexcept {
  service.wanted = false;
  service.forbidden = true;
}

}  // namespace stacktap::agent

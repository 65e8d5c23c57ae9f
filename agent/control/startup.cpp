#include "agent/control/startup.h"

#include <sys/auxv.h>

#include <mutex>
#include <optional>

#include "agent/control/fork.h"
#include "agent/control/launch_recorder.h"
#include "agent/control/service.h"
#include "agent/events/engines.h"
#include "agent/patch/hook.h"
#include "agent/process/environment.h"
#include "agent/process/process.h"
#include "agent/process/threads.h"
#include "agent/profile/profile.h"
#include "agent/sample/signal_sharing.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/protocol.h"
#include "core/store/store_file.h"

namespace stacktap::agent {
namespace {

constexpr std::string_view kSettingsVariable = "STACKTAP";

std::optional<store::Store> map_and_close(int fd, const store::Secret& secret) noexcept {
  if (fd < 0) return std::nullopt;
  auto store = store::map_store(fd);
  close(fd);
  if (store && store->settings().secret != secret) {
    store::unmap_store(*store);
    store.reset();
  }
  return store;
}

/// For a process that has become another user, or has another /proc.
int ask_recorder(const protocol::Ticket& ticket) noexcept {
  static constinit protocol::Request request;
  static constinit protocol::Reply reply;
  constexpr int kTimeoutSeconds = 2;
  const int connection = protocol::connect_to(ticket.address(), kTimeoutSeconds);
  if (connection < 0) return -1;
  request.command = protocol::Command::join;
  request.secret = ticket.secret;
  int fd = -1;
  const pid_t peer = protocol::peer_of(connection).pid;  // 0 from inside another PID namespace.
  // Under `STACKTAP=` the first process opened the socket, and handed it to the recorder.
  if ((peer == ticket.recorder_pid || peer == ticket.root.pid || peer == 0) && protocol::send(connection, request)) {
    protocol::receive(connection, reply, fd);
  }
  close(connection);
  return fd;
}

/// The way through /proc does not wait for the recorder to be scheduled.
std::optional<store::Store> find_store(const protocol::Ticket& ticket) noexcept {
  if (host.pid_namespace == ticket.root.pid_namespace) {
    FixedText<64> path;
    path << "/proc/" << static_cast<std::uint64_t>(ticket.recorder_pid) << "/fd/"
         << static_cast<std::uint64_t>(ticket.recorder_fd);
    if (auto store = map_and_close(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK), ticket.secret)) {
      return store;
    }
  }
  return map_and_close(ask_recorder(ticket), ticket.secret);
}

void start() noexcept {
  host.pid_namespace = protocol::inode_of("/proc/self/ns/pid");
  std::optional<store::Store> store;
  std::uint64_t cpu_at_start = 0;
  bool is_expected = false;
  bool listens = true;
  // `secure_getenv`, in effect: a set-user-ID program takes no orders from its caller's environment.
  const bool trusted = getauxval(AT_SECURE) == 0;
  if (const char* value = value_in(environ, protocol::kJoinVariable); value != nullptr && trusted) {
    const auto ticket = protocol::Ticket::parse(value);
    store = find_store(ticket);
    cpu_at_start = ticket.cpu_at_start;
    is_expected = cpu_at_start == 0;
    remove_variable(protocol::kJoinVariable);
    remove_list_item(kAsanVariable, kAsanOption);
    remove_list_item(kPreloadVariable, library_name());
    const char* preload = value_in(environ, kPreloadVariable);
    listens = preload != nullptr && std::string_view(preload).find(library_name()) != std::string_view::npos;
  } else if (const char* settings = value_in(environ, kSettingsVariable); settings != nullptr && trusted) {
    remove_variable(kSettingsVariable);
    remove_list_item(kPreloadVariable, library_name());
    store = launch_recorder(settings);
    listens = false;
  }
  fill_gap_after_environment();

  {
    SignalsBlocked blocked;
    const std::lock_guard lock(lifecycle_lock);
    prefer_signal(store ? store->settings().plan.signal : SIGURG);
    if (ThreadState* thread = register_own_thread(blocked.mask)) watch_own_exit(*thread);
    if (store) begin_profile(*store, cpu_at_start);
    note_program_is_new();
    if (store && is_expected) store->stop_expecting_child();
  }
  wait_for_breakpoints();
  if (listens) start_service();
}

[[gnu::constructor]] void on_load() noexcept { start_once(); }

}  // namespace

void start_once() noexcept {
  static constinit std::atomic<bool> begun = false;
  // A sanitizer's runtime calls hooks before libc has an environment.
  if (begun.load(std::memory_order_relaxed) || environ == nullptr || begun.exchange(true)) return;
  const ErrnoKept errno_kept;
  if (is_interposed() && set_up_agent()) start();
}

}  // namespace stacktap::agent

/// AddressSanitizer reads this, and would otherwise refuse to start behind a preloaded library.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() { return stacktap::kAsanOption.data(); }

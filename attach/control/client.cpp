#include "attach/control/client.h"

#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "attach/inject/inject.h"
#include "record/system/errors.h"
#include "record/system/listeners.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

using protocol::Listener;
using protocol::Result;

constexpr int kAgentTimeoutSeconds = 10;
constexpr int kRecorderTimeoutSeconds = 300;  // A dump resolves every name before it answers.

struct SocketPair {
  Fd ours;
  Fd theirs;
  SocketPair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
      fail_with_errno("cannot make a socket");
    ours = Fd(ends[0]);
    theirs = Fd(ends[1]);
  }
};

/// Needs ptrace rights and Linux 6.9, and works whoever owns the target's namespaces.
Fd connect_through_door(pid_t pid) {
  constexpr int kPidfdThread = O_EXCL;
  for (const pid_t tid : proc::threads_of(pid)) {
    if (proc::name_of(tid) != protocol::kServiceThreadName) continue;
    const Fd thread(syscall(SYS_pidfd_open, tid, kPidfdThread));
    const Fd door(syscall(SYS_pidfd_getfd, thread.get(), protocol::kDoorFd, 0));
    if (!door || protocol::peer_of(door.get()).pid != pid) continue;
    SocketPair pair;
    if (protocol::send(door.get(), std::uint64_t{0}, pair.theirs.get())) return std::move(pair.ours);
  }
  return {};
}

Fd connect_by_name(pid_t pid, protocol::ProcessKey key) {
  return connect_to_listener(Listener::agent, key, [pid](const ucred& peer) { return peer.pid == pid; });
}

/// A child joins the target's network namespace, connects as the target's user, and hands the connection back.
Fd connect_from_inside(pid_t pid, protocol::ProcessKey key) {
  const pid_t tid = proc::living_thread(pid);
  const Fd network = Fd::open(proc::path(tid, "ns/net"));
  const Fd users = Fd::open(proc::path(tid, "ns/user"));
  const auto user_ids = proc::Status(pid).numbers("Uid");
  SocketPair pair;
  const pid_t child = network && user_ids.size() > 1 ? fork() : -1;
  if (child == 0) {
    const bool is_root = geteuid() == 0;
    if (!is_root) setns(users.get(), CLONE_NEWUSER);
    setns(network.get(), CLONE_NEWNET);
    if (is_root && seteuid(static_cast<uid_t>(user_ids[1])) != 0) _exit(1);
    protocol::send(pair.theirs.get(), std::uint64_t{0}, connect_by_name(pid, key).get());
    _exit(0);
  }
  pair.theirs = {};
  std::uint64_t ignored = 0;
  int connection = -1;
  protocol::receive(pair.ours.get(), ignored, connection);
  if (child > 0) waitpid(child, nullptr, 0);
  return Fd(connection);
}

Fd connect_to_agent(pid_t pid) {
  const auto is_foreign = [pid](std::string_view kind) {
    const std::uint64_t theirs = proc::namespace_of(pid, kind);
    return theirs != 0 && theirs != proc::namespace_of(getpid(), kind);
  };
  if (!is_foreign("net") && !is_foreign("user")) return connect_by_name(pid, proc::key_of(pid));
  if (Fd door = connect_through_door(pid)) return door;
  // The child had the target's user, who could have sent anything in its place.
  Fd connection = connect_from_inside(pid, proc::key_of(pid));
  return protocol::peer_of(connection.get()).pid == pid ? std::move(connection) : Fd();
}

void await_agent(pid_t pid, const Fd& connection) {
  pollfd reply{connection.get(), POLLIN};
  for (int milliseconds = 25; milliseconds < 500 && poll(&reply, 1, milliseconds) == 0;
       milliseconds += milliseconds / 4) {
    hurry_service_thread(pid);
  }
}

}  // namespace

std::optional<Answer> ask(Listener listener, pid_t pid, const protocol::Request& request, int fd) {
  const bool to_agent = listener == Listener::agent;
  const Fd connection = to_agent ? connect_to_agent(pid) : connect_to_recorder(pid);
  if (!connection) return std::nullopt;
  protocol::set_timeout(connection.get(), to_agent ? kAgentTimeoutSeconds : kRecorderTimeoutSeconds);
  const std::string who = fmt::format("the {} of process {}", to_agent ? "agent" : "recorder", pid);

  Answer answer{.peer = protocol::peer_of(connection.get())};
  int attached = -1;
  protocol::send(connection.get(), request, fd);
  if (to_agent) await_agent(pid, connection);
  errno = 0;
  // A refusal closes the socket with the request unread. The kernel reports that first, and then gives the reply.
  const bool replied = protocol::receive(connection.get(), answer.reply, attached) ||
                       (errno == ECONNRESET && protocol::receive(connection.get(), answer.reply, attached));
  answer.attached = Fd(attached);
  if (!replied && errno == EAGAIN) fail("{} does not answer. If it is stopped, continue it and try again", who);
  if (!replied) return std::nullopt;

  if (answer.reply.version != store::kInterfaceVersion) {
    fail(
        "{} is of another version of stacktap (interface {}, not {}). Use the stacktap that it came with, or restart "
        "the program",
        who, answer.reply.version, store::kInterfaceVersion);
  }
  if (answer.reply.result == Result::refused) {
    fail("permission denied: {} belongs to another user. Run stacktap as that user, or as root", who);
  }
  if (answer.reply.result == Result::failed) fail("{} failed: {}", who, error_text(answer.reply.error));
  return answer;
}

}  // namespace stacktap

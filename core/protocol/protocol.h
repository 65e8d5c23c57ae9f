// The control protocol: one request and one reply per connection, over SOCK_SEQPACKET Unix sockets.
//
// An agent's service thread and a recorder each listen at an abstract address made from the target's pid. Any user can
// take such a name first. So a listener may add a suffix that nobody can foresee, and a caller believes no name: it
// asks the kernel who listens.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ctime>

#include "core/base/fixed_text.h"
#include "core/store/store.h"

namespace stacktap::protocol {

enum class Command : std::uint32_t {
  hello,                ///< To an agent: is it there, and sampling?
  start,                ///< To an agent, with the store's descriptor, and with `threads` if they are a crowd.
  adopt,                ///< To an agent: sample `threads` too; if there are none, hook the libraries that are new.
  stop,                 ///< To either. A recorder replies with a recording's descriptor.
  detach,               ///< To an agent.
  status,               ///< To a recorder, which replies with a descriptor that holds JSON.
  dump,                 ///< To a recorder, which replies with a recording's descriptor.
  join,                 ///< To a recorder, from an agent that knows the secret. The reply has the store's descriptor.
  start_unless_traced,  ///< For a target's child, whose tracer may be the target, and would see the samples.
  wind_down,  ///< To an agent, before the profile stops: let each thread take a last sample. It may be repeated.
};

enum class Result : std::uint32_t { ok, refused, wrong_version, busy, failed, traced };

/// Ids in the target's namespace.
struct ThreadList {
  static constexpr std::size_t kCapacity = 4096;
  std::uint32_t count = 0;
  std::array<std::int32_t, kCapacity> ids{};

  [[nodiscard]] std::span<const std::int32_t> view() const noexcept {
    return {ids.data(), std::min<std::size_t>(count, ids.size())};
  }
  bool add(std::int32_t id) noexcept {
    if (count >= ids.size()) return false;
    ids[count++] = id;
    return true;
  }
};

/// The first two fields never change, so that any two versions recognise each other.
struct Reply {
  std::uint32_t version = store::kInterfaceVersion;
  Result result = Result::ok;
  std::int32_t error = 0;  ///< An errno, when `failed`.
  bool sampling = false;
  bool preloaded = false;  ///< The agent was there before the program's first thread, and cannot leave.
  std::uint64_t handled_on_signal_stack = 0;  ///< For `start`, a mask. A thread that blocks one may be in its handler.
  ThreadList threads;  ///< For `detach`, those whose mask is not yet their own; for `wind_down`, those not done.
};

struct Request {
  std::uint32_t version = store::kInterfaceVersion;
  Command command = Command::hello;
  store::Secret secret{};
  std::uint64_t awaited_signals = 0;  ///< For `start`, a mask: those that the program has a signalfd for.
  ThreadList threads;
};

/// A process, named in the same way from every namespace.
struct ProcessKey {
  std::uint64_t pid_namespace = 0;
  std::int32_t pid = 0;
  friend bool operator==(const ProcessKey&, const ProcessKey&) = default;
};

/// 0 if there is no /proc.
[[nodiscard]] inline std::uint64_t inode_of(const char* namespace_link) noexcept {
  struct stat link {};
  return stat(namespace_link, &link) == 0 ? link.st_ino : 0;
}

enum class Listener : std::uint8_t { agent, recorder };

struct Address {
  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t size = 0;

  Address(Listener listener, ProcessKey process, std::uint64_t suffix = 0) noexcept {
    FixedText<sizeof name.sun_path - 1> text;
    text << "stacktap/" << process.pid_namespace << "/" << static_cast<std::uint64_t>(process.pid)
         << (listener == Listener::agent ? "/agent" : "/recorder");
    if (suffix != 0) text << "/" << suffix;
    std::memcpy(&name.sun_path[1], text.c_str(), text.view().size());
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + text.view().size());
  }
  [[nodiscard]] const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&name); }
  [[nodiscard]] std::string_view text() const noexcept { return &name.sun_path[1]; }
};

/// Where a profile's recorder answers agents that want to join. The name is public, and leaves 80 bits of the secret
/// unknown.
[[nodiscard]] inline Address join_address(ProcessKey root, const store::Secret& secret) noexcept {
  return {Listener::recorder, root, (secret[0] ^ secret[1]) >> 16U};
}
[[nodiscard]] inline Address join_address(const store::Settings& settings) noexcept {
  return join_address({settings.root_pid_namespace, settings.root_pid}, settings.secret);
}

/// Returns `fd` if `succeeded`; otherwise closes it and returns -1, with errno as it was.
[[nodiscard]] inline int keep_if(int fd, bool succeeded) noexcept {
  if (succeeded) return fd;
  const int error = errno;
  if (fd >= 0) close(fd);
  errno = error;
  return -1;
}

inline bool set_timeout(int socket, int seconds) noexcept {
  const timeval timeout{.tv_sec = seconds};
  return setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
         setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0;
}

/// A non-blocking listening socket, or -1 with errno set.
[[nodiscard]] inline int listen_at(const Address& address) noexcept {
  const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  return keep_if(fd, fd >= 0 && bind(fd, address.get(), address.size) == 0 && listen(fd, SOMAXCONN) == 0);
}

/// The same at the plain address, or with a suffix if that is taken.
[[nodiscard]] inline int listen_as(Listener listener, ProcessKey process) noexcept {
  constexpr int kTries = 8;
  int fd = listen_at({listener, process});
  for (int tries = 0; fd < 0 && errno == EADDRINUSE && tries < kTries; ++tries) {
    // Nobody can hold a name for every nanosecond, and the clock needs no call that a seccomp filter could forbid.
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    fd = listen_at({listener, process, static_cast<std::uint64_t>(time.tv_nsec) + 1});
  }
  return fd;
}

/// A connected socket, or -1 with errno set.
[[nodiscard]] inline int connect_to(const Address& address, int timeout_seconds) noexcept {
  const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  return keep_if(fd, fd >= 0 && set_timeout(fd, timeout_seconds) && connect(fd, address.get(), address.size) == 0);
}

[[nodiscard]] inline ucred peer_of(int socket) noexcept {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1), .gid = static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

/// Whether the peer is this process's user, or root.
[[nodiscard]] inline bool is_own_user_or_root(const ucred& peer) noexcept {
  // Inside a user namespace, every user that it does not map looks like the overflow user.
  constexpr uid_t kOverflowUser = 65534;
  constexpr std::uint64_t kInitialUserNamespace = 0xeffffffd;  // PROC_USER_INIT_INO
  if (peer.uid == kOverflowUser && inode_of("/proc/self/ns/user") != kInitialUserNamespace) return false;
  return peer.uid == 0 || peer.uid == geteuid();
}

/// Room for one message and one descriptor.
class Envelope {
 public:
  Envelope(void* message, std::size_t size) noexcept : data_{message, size} {}
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  bool send(int socket, int fd) noexcept {
    cmsghdr* attached = CMSG_FIRSTHDR(&header_);
    *attached = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(attached), &fd, sizeof fd);
    if (fd < 0) header_.msg_controllen = 0;
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header_, MSG_NOSIGNAL)) == static_cast<ssize_t>(data_.iov_len);
  }

  bool receive(int socket, int& fd) noexcept {
    fd = -1;
    header_.msg_controllen = CMSG_LEN(sizeof fd);  // The kernel closes any further descriptors.
    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &header_, MSG_CMSG_CLOEXEC));
    const cmsghdr* attached = size < 0 ? nullptr : CMSG_FIRSTHDR(&header_);
    if (attached != nullptr && attached->cmsg_type == SCM_RIGHTS) std::memcpy(&fd, CMSG_DATA(attached), sizeof fd);
    return size >= static_cast<ssize_t>(2 * sizeof(std::uint32_t));
  }

 private:
  iovec data_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr header_{.msg_iov = &data_, .msg_iovlen = 1, .msg_control = control_.data(), .msg_controllen = control_.size()};
};

/// Sends `message`, with `fd` unless that is -1.
template <class Message>
bool send(int socket, const Message& message, int fd = -1) noexcept {
  return Envelope(const_cast<Message*>(&message), sizeof message).send(socket, fd);
}

/// Receives into `message`. `fd` becomes the descriptor that came with it, which the caller closes, or -1.
template <class Message>
bool receive(int socket, Message& message, int& fd) noexcept {
  return Envelope(&message, sizeof message).receive(socket, fd);
}

/// An agent in another network namespace cannot be reached by address. Its service thread, which has this name, keeps
/// one end of a socket pair at this descriptor; whoever may copy it (`pidfd_getfd`) sends a connection through it.
inline constexpr const char* kServiceThreadName = "stacktap-agent";
inline constexpr int kDoorFd = 0;

/// The variable that tells a new program's agent which profile to join, and what it holds.
inline constexpr std::string_view kJoinVariable = "STACKTAP_JOIN";
struct Ticket {
  ProcessKey root;
  std::int32_t recorder_pid = 0;
  std::int32_t recorder_fd = 0;
  store::Secret secret{};
  std::uint64_t cpu_at_start = 0;  ///< What the process used before this `exec`.

  [[nodiscard]] Address address() const noexcept { return join_address(root, secret); }

  using Text = FixedText<192>;
  [[nodiscard]] Text to_variable() const noexcept {
    Text text;
    text << kJoinVariable << "=" << root.pid_namespace;
    for (const std::int32_t field : {root.pid, recorder_pid, recorder_fd}) {
      text << "." << static_cast<std::uint64_t>(field);
    }
    text << "." << secret[0] << "." << secret[1] << "." << cpu_at_start;
    return text;
  }

  [[nodiscard]] static Ticket parse(std::string_view value) noexcept {
    const auto small = [&] { return static_cast<std::int32_t>(take_number(value)); };
    return {
        {take_number(value), small()}, small(), small(), {take_number(value), take_number(value)}, take_number(value)};
  }
};

/// The arguments with which an agent starts `stacktap` as its recorder, and the descriptors that it hands over.
inline constexpr const char* kRecorderCommand = "record-preloaded";
inline constexpr int kInheritedStoreFd = 3;
inline constexpr int kInheritedListenerFd = 4;

/// The C API runs `stacktap` with this, an action, its pid, a file and options.
inline constexpr const char* kApiCommand = "for-c-api";

}  // namespace stacktap::protocol

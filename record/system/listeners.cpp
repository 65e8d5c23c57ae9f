#include "record/system/listeners.h"

#include <fmt/core.h>

#include <csignal>
#include <set>

#include "record/system/procfs.h"

namespace stacktap {

Fd connect_to_listener(protocol::Listener listener, protocol::ProcessKey process,
                       const std::function<bool(const ucred&)>& is_trusted) {
  const auto connect_at = [&](std::uint64_t suffix) {
    const protocol::Address address(listener, process, suffix);
    Fd connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const bool is_good = connect(connection.get(), address.get(), address.size) == 0 &&
                         is_trusted(protocol::peer_of(connection.get())) && fcntl(connection.get(), F_SETFL, 0) == 0;
    return is_good ? std::move(connection) : Fd();
  };
  if (Fd plain = connect_at(0)) return plain;

  const std::string sockets = proc::read_file("/proc/self/net/unix");
  const std::string prefix = fmt::format(" @{}/", protocol::Address(listener, process).text());
  std::set<std::uint64_t> tried;
  for (auto found = sockets.find(prefix); found != std::string::npos; found = sockets.find(prefix, found + 1)) {
    std::string_view digits = std::string_view(sockets).substr(found + prefix.size());
    const std::uint64_t suffix = take_number(digits);
    if (Fd connection = tried.insert(suffix).second ? connect_at(suffix) : Fd()) return connection;
  }
  return {};
}

Fd connect_to_recorder(pid_t pid) {
  return connect_to_listener(protocol::Listener::recorder, proc::key_of(pid), [pid](const ucred& peer) {
    // A child that a killed recorder had just forked keeps its sockets open until it next runs.
    if (peer.pid != 0 && kill(peer.pid, 0) != 0 && errno == ESRCH) return false;
    return protocol::is_own_user_or_root(peer) || peer.uid == proc::Status(pid).number("Uid");
  });
}

}  // namespace stacktap

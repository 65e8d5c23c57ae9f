#include "record/recorder/control_sockets.h"

#include "record/system/clock.h"
#include "record/system/procfs.h"

namespace stacktap {

bool ControlSockets::listen_for(pid_t pid) {
  Fd& listener = listeners_[pid];
  if (!listener) listener = Fd(protocol::listen_at({protocol::Listener::recorder, proc::key_of(pid)}));
  return static_cast<bool>(listener);
}

void ControlSockets::follow(const TrackedProcesses& processes) {
  // A child that is about to start a profile of its own needs the address itself.
  constexpr std::uint64_t kAge = 250 * kMillisecond;
  for (const auto& [pid, id] : processes.living()) {
    if (!listeners_.contains(pid) && now() - processes.find(id)->first_seen > kAge) listen_for(pid);
  }
  std::erase_if(listeners_, [&](const auto& entry) {
    return !processes.living().contains(entry.first) && kill(entry.first, 0) != 0 && errno == ESRCH;
  });
}

void ControlSockets::close_all() {
  own_ = {};
  listeners_.clear();
}

void ControlSockets::answer(const Fd& socket, const Handler& handler) const {
  protocol::Request request;
  protocol::Reply reply;
  int unwanted = -1;
  const bool received = protocol::receive(socket.get(), request, unwanted);
  const Fd closed(unwanted);
  if (!received) return;

  Fd attached;
  const bool allowed = request.command == protocol::Command::join
                           ? request.secret == secret_
                           : protocol::is_own_user_or_root(protocol::peer_of(socket.get()));
  if (request.version != store::kInterfaceVersion) {
    reply.result = protocol::Result::wrong_version;
  } else if (!allowed) {
    reply.result = protocol::Result::refused;
  } else {
    try {
      attached = handler(request.command);
    } catch (const std::exception&) {
      reply.result = protocol::Result::failed;
      reply.error = errno;
    }
  }
  protocol::send(socket.get(), reply, attached.get());
}

void ControlSockets::serve(int wake, std::uint64_t timeout, const Handler& handler) {
  constexpr std::size_t kMostConnections = 256;
  std::vector<pollfd> watched{{wake, POLLIN}};
  for (const Connection& connection : connections_) watched.push_back({connection.socket.get(), POLLIN});
  const std::size_t first_listener = watched.size();
  watched.push_back({own_.get(), POLLIN});
  for (const auto& [pid, listener] : listeners_) watched.push_back({listener.get(), POLLIN});
  const timespec span = timespec_of(timeout);
  ppoll(watched.data(), watched.size(), &span, nullptr);

  std::list<Connection> accepted;
  for (const pollfd& listener : std::span(watched).subspan(first_listener)) {
    Fd socket(listener.revents != 0 ? accept4(listener.fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1);
    if (socket) accepted.push_back({std::move(socket), now() + 5 * kSecond});
  }
  std::size_t index = 1;
  connections_.remove_if([&](const Connection& connection) {
    const bool ready = watched[index++].revents != 0;
    if (ready) answer(connection.socket, handler);
    return ready || now() > connection.deadline;
  });
  connections_.splice(connections_.end(), accepted);
  while (connections_.size() > kMostConnections) connections_.pop_front();
}

}  // namespace stacktap

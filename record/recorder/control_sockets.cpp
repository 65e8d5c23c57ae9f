#include "record/recorder/control_sockets.h"

#include <memory>

#include "record/system/clock.h"
#include "record/system/listeners.h"
#include "record/system/procfs.h"

namespace stacktap {

bool ControlSockets::listen_for(pid_t pid) {
  Fd& listener = listeners_[pid];
  if (listener) return true;
  const protocol::ProcessKey key = proc::key_of(pid);
  listener = Fd(protocol::listen_at({protocol::Listener::recorder, key}));
  if (listener) return true;
  if (connect_to_recorder(pid)) return false;
  listener = Fd(protocol::listen_as(protocol::Listener::recorder, key));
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

void ControlSockets::answer(Fd socket, const Handler& handler) const {
  protocol::Request request;
  protocol::Reply reply;
  int unwanted = -1;
  const bool received = protocol::receive(socket.get(), request, unwanted);
  const Fd closed(unwanted);
  if (!received) return;

  const bool allowed = request.command == protocol::Command::join
                           ? request.secret == secret_
                           : protocol::is_own_user_or_root(protocol::peer_of(socket.get()));
  if (request.version != store::kInterfaceVersion || !allowed) {
    reply.result =
        request.version != store::kInterfaceVersion ? protocol::Result::wrong_version : protocol::Result::refused;
    protocol::send(socket.get(), reply);
    return;
  }
  handler(request.command, [caller = std::make_shared<Fd>(std::move(socket))](const std::function<Fd()>& make) {
    try {
      protocol::send(caller->get(), protocol::Reply(), make().get());
    } catch (const std::exception&) {
      protocol::send(caller->get(), protocol::Reply{.result = protocol::Result::failed, .error = errno});
    }
  });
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
  for (Connection& connection : connections_) {
    if (watched[index++].revents != 0) answer(std::move(connection.socket), handler);
  }
  connections_.remove_if(
      [](const Connection& connection) { return !connection.socket || now() > connection.deadline; });
  connections_.splice(connections_.end(), accepted);
  while (connections_.size() > kMostConnections) connections_.pop_front();
}

}  // namespace stacktap

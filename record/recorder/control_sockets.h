// The addresses at which a recorder listens, and its open connections. No peer can make the recorder wait.
#pragma once

#include <poll.h>

#include <functional>
#include <list>
#include <map>

#include "core/protocol/protocol.h"
#include "record/processes/tracked_processes.h"

namespace stacktap {

class ControlSockets {
 public:
  /// Replies with the descriptor that its argument returns, or with a failure if that throws. For any thread, once.
  using Respond = std::function<void(const std::function<Fd()>&)>;
  using Handler = std::function<void(protocol::Command, const Respond&)>;

  ControlSockets(Fd own, const store::Secret& secret) : own_(std::move(own)), secret_(secret) {}

  /// False if another recorder listens for that process. Another user who holds the address is no obstacle.
  bool listen_for(pid_t pid);

  /// Listens for each process that has lived a while, and no longer for those that have ended.
  void follow(const TrackedProcesses& processes);
  void close_all();

  /// Waits until something comes, `wake` is readable, or `timeout` has passed, and answers what came.
  void serve(int wake, std::uint64_t timeout, const Handler& handler);

 private:
  struct Connection {
    Fd socket;
    std::uint64_t deadline;
  };
  void answer(Fd socket, const Handler& handler) const;

  Fd own_;
  store::Secret secret_;
  std::map<pid_t, Fd> listeners_;
  std::list<Connection> connections_;
};

}  // namespace stacktap

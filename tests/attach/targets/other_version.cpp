// Stands in for the agent of a later version. It listens if LISTEN is set, and otherwise waits to be called.
#include <poll.h>

#include <cstdlib>
#include <thread>

#include "core/protocol/injection.h"
#include "tests/attach/targets/checks.h"

namespace {

using namespace stacktap;

constexpr std::uint32_t kVersion = store::kInterfaceVersion + 1;

void answer_everyone(int listener) {
  for (pollfd caller{listener, POLLIN}; poll(&caller, 1, -1) == 1;) {
    const int connection = accept(listener, nullptr, nullptr);
    protocol::send(connection, protocol::Reply{kVersion, protocol::Result::wrong_version});
    close(connection);
  }
}

[[gnu::constructor]] void on_load() {
  if (secure_getenv("LISTEN") == nullptr) return;
  hold_back_the_end();
  const protocol::ProcessKey self{protocol::inode_of("/proc/self/ns/pid"), getpid()};
  std::thread(answer_everyone, protocol::listen_at({protocol::Listener::agent, self})).detach();
}

}  // namespace

extern "C" void stacktap_agent_entry(injection::Call* call) {
  call->version = kVersion;
  call->result = protocol::Result::wrong_version;
}

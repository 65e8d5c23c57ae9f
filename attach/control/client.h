// The helper's end of the control protocol.
#pragma once

#include <memory>
#include <optional>

#include "core/protocol/protocol.h"
#include "record/system/fd.h"

namespace stacktap {

struct Answer {
  protocol::Reply reply;
  Fd attached;
  ucred peer{};  ///< Who listened, by the kernel's word.
};

/// Sends one request about process `pid` to its agent or its recorder. nullopt if none listens; an impostor is passed
/// over. Throws if it refuses this user, is of another version, or fails.
std::optional<Answer> ask(protocol::Listener listener, pid_t pid, const protocol::Request& request, int fd = -1);

inline std::optional<Answer> ask(protocol::Listener listener, pid_t pid, protocol::Command command, int fd = -1) {
  return ask(listener, pid, protocol::Request{.command = command}, fd);
}

}  // namespace stacktap

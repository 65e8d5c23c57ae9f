// Finds an agent's or a recorder's socket. Any user can take any name, so only the kernel's word on who listens counts.
#pragma once

#include <functional>

#include "core/protocol/protocol.h"
#include "record/system/fd.h"

namespace stacktap {

/// A connection to the first listener for `process` that `is_trusted`, at the plain address or at one with a suffix;
/// empty if there is none. No other listener is sent anything, or can make this wait.
[[nodiscard]] Fd connect_to_listener(protocol::Listener listener, protocol::ProcessKey process,
                                     const std::function<bool(const ucred&)>& is_trusted);

/// The recorder of process `pid`, if that is run by root, by this user or by the process's own.
[[nodiscard]] Fd connect_to_recorder(pid_t pid);

}  // namespace stacktap

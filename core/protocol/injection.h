// The call that the helper makes, on a borrowed thread, into an agent that it has loaded.
#pragma once

#include <cstdint>

#include "core/protocol/protocol.h"

namespace stacktap::injection {

inline constexpr const char* kEntryName = "stacktap_agent_entry";
/// A `bool`: whether the agent has patched any GOT.
inline constexpr const char* kPatchedFlagName = "stacktap_agent_has_patched";

enum class Operation : std::uint32_t {
  serve,  ///< Start the service thread, and register this thread. It allocates, so the thread must be at a safe point.
  register_thread,  ///< Give this thread a signal stack, and keep the sampling signal deliverable. Async-signal-safe.
  release,  ///< After `detach`: give this thread the mask and signal stack that the program set. Async-signal-safe.
};

/// A system call that the stop interrupted, and that the thread will issue again. If a signal came meanwhile whose
/// handler would have ended the call, the agent makes it fail with EINTR instead.
struct InterruptedCall {
  std::int64_t* result = nullptr;  ///< Null if there is no such call.
  std::uint64_t* resume_at = nullptr;
  std::uint64_t after_call = 0;
  bool obeys_restart_flag = false;  ///< SA_RESTART lets it go on.
};

/// The first three fields never change, so that any two versions recognise each other.
struct Call {
  std::uint32_t version = store::kInterfaceVersion;  ///< The agent answers with its own.
  protocol::Result result = protocol::Result::failed;
  std::int32_t error = 0;
  Operation operation = Operation::serve;
  bool may_register = true;  ///< False inside a signal handler, whose return would undo it.
  std::uint64_t pid_namespace = 0;
  std::uint64_t* mask = nullptr;  ///< What the thread's mask will be set to afterwards.
  InterruptedCall interrupted;
};

}  // namespace stacktap::injection

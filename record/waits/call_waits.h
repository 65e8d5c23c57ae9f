// Waits for files, pipes, sockets, children and the clock: all but futexes.
#pragma once

#include "record/waits/descriptors.h"
#include "record/waits/thread_look.h"

namespace stacktap {

/// These fill in `look`, from its call, whose number is not `restart_syscall` if that can be helped.

/// For a wait that can be part of a deadlock: a file lock, a child, or a full pipe. Returns whether it is one.
bool find_holding_processes(ThreadLook& look, RemoteMemory& memory, Descriptors& descriptors);

void describe_other_wait(ThreadLook& look, RemoteMemory& memory, Descriptors& descriptors);

}  // namespace stacktap

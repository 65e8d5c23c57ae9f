// Starts the agent's own thread.
#pragma once

#include <pthread.h>

namespace stacktap::agent {

/// Starts a thread that is not the program's, and is not sampled. Returns an errno.
int create_unwatched_thread(pthread_t& thread, void* (*routine)(void*)) noexcept;

}  // namespace stacktap::agent

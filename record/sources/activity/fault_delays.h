// Time that a thread has waited in page faults, which the kernel gives only through taskstats.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace stacktap {

/// Nanoseconds spent waiting for swapped-out pages, and for evicted ones to be read again. It stays 0 unless
/// `kernel.task_delayacct` is on. nullopt without CAP_NET_ADMIN, or if the thread is gone.
[[nodiscard]] std::optional<std::uint64_t> fault_delay_of(pid_t tid);

}  // namespace stacktap

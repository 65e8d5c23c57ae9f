// Keeps the store's mapping from counting against the limits that the program sets itself.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <optional>

namespace stacktap::agent {

/// For its lifetime the limit on address space is the one that the program set, so that an `exec` keeps that.
class ProgramAddressLimit {
 public:
  explicit ProgramAddressLimit(bool replaces_process) noexcept;
  ~ProgramAddressLimit();
  ProgramAddressLimit(const ProgramAddressLimit&) = delete;
  ProgramAddressLimit& operator=(const ProgramAddressLimit&) = delete;

 private:
  std::optional<rlimit> widened_;
};

/// `prlimit`, for the hook on `syscall`.
long exchange_limit_directly(pid_t pid, int resource, const rlimit* wanted, rlimit* previous) noexcept;

/// After `mlockall` has failed. Returns whether the store may be why, and has been given up.
[[nodiscard]] bool make_room_to_lock() noexcept;

/// `call()` is `mlockall`, for which the kernel holds all of the address space against the limit on locked memory.
template <class Call>
auto lock_memory(Call call) {
  const auto result = call();
  return result != 0 && make_room_to_lock() ? call() : result;
}

}  // namespace stacktap::agent

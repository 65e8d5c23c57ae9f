#include "record/waits/refused_mutex.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <cstring>
#include <set>

namespace stacktap {
namespace {

struct HeldMutex {
  Address address;
  pid_t holder;
  bool was_wanted;  ///< The kernel marks a mutex before it refuses it, except to its holder.
};

std::vector<HeldMutex> held_inheriting_mutexes(RemoteProcess& process) {
  constexpr Address kLargestMapping = 4U << 20U;  // Less than a thread's stack.
  constexpr Address kMostBytes = 64U << 20U;
  constexpr int kInherits = 32;
  constexpr int kOtherKinds = 3 | 16 | 128;  // Its type, robust, and shared.
  std::vector<HeldMutex> found;
  std::vector<std::byte> bytes;
  Address left = kMostBytes;
  for (const proc::Mapping& mapping : process.mappings()) {
    const Address size = std::min(mapping.end - mapping.start, left);
    // Reading a device's memory may have effects.
    const bool is_plain = mapping.inode == 0 || module_of_variable(process, mapping.end - 1) != nullptr ||
                          module_of_variable(process, mapping.start) != nullptr;
    if (!mapping.writable || !is_plain || (size > kLargestMapping && mapping.path != "[heap]")) continue;
    left -= size;
    bytes.resize(size);
    if (!process.read(mapping.start, bytes)) continue;
    for (Address at = 0; at + sizeof(__pthread_mutex_s) <= size; at += alignof(__pthread_mutex_s)) {
      __pthread_mutex_s mutex{};
      std::memcpy(&mutex, &bytes[at], sizeof mutex);
      if ((mutex.__kind & ~kOtherKinds) == kInherits && mutex.__owner > 0 && mutex.__count != 0 &&
          (mutex.__lock & FUTEX_TID_MASK) == mutex.__owner) {
        found.push_back({mapping.start + at, mutex.__owner, mutex.__lock < 0});
      }
    }
  }
  return found;
}

}  // namespace

void find_refused_mutex(RemoteProcess& process, pid_t inner_tid, FutexWait& wait) {
  const std::vector<HeldMutex> held = held_inheriting_mutexes(process);
  std::vector<HeldMutex> meant = held;
  std::erase_if(meant, [&](const HeldMutex& mutex) { return !mutex.was_wanted || mutex.holder == inner_tid; });
  if (meant.empty()) {
    std::ranges::copy_if(held, std::back_inserter(meant),
                         [&](const HeldMutex& mutex) { return mutex.holder == inner_tid; });
  } else if (meant.size() > 1) {
    std::set<Address> with_waiters;
    for (const pid_t tid : proc::threads_of(process.pid())) {
      if (const auto call = proc::blocked_at(tid); call && call->number == SYS_futex)
        with_waiters.insert(call->arguments[0]);
    }
    std::erase_if(meant, [&](const HeldMutex& mutex) { return with_waiters.contains(mutex.address); });
  }
  wait.address = meant.size() == 1 ? meant.front().address : 0;
  wait.holder = meant.size() == 1 ? meant.front().holder : 0;
}

}  // namespace stacktap

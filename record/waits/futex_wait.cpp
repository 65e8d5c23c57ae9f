#include "record/waits/futex_wait.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "core/arch/native/call_wrappers.h"
#include "core/arch/native/thread_block.h"

namespace stacktap {
namespace {

using report::WaitKind;
using Word = std::uint32_t;

constexpr Word kLargestTid = 1U << 22U;
constexpr Word kContended = 2;  ///< The value of a lock that has waiters, in glibc, Rust, Go and most others.
constexpr int kLockPi2 = 13;    // FUTEX_LOCK_PI2 came with Linux 5.14.

struct FutexCall {
  explicit FutexCall(const proc::BlockedAt& call)
      : address(call.arguments[0]),
        command(static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK),
        is_private((call.arguments[1] & FUTEX_PRIVATE_FLAG) != 0),
        expected(static_cast<Word>(call.arguments[2])),
        is_timed(call.arguments[3] != 0) {}

  [[nodiscard]] bool waits() const { return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET; }
  [[nodiscard]] bool inherits_priority() const { return command == FUTEX_LOCK_PI || command == kLockPi2; }

  Address address;
  int command;
  bool is_private;
  Word expected;
  bool is_timed;
};

/// Each of these fills in `wait` if the call and the memory fit one type of the C library's, and says whether they do.
using Recognizer = bool (*)(const FutexCall&, RemoteMemory&, FutexWait& wait);

template <class T>
std::optional<T> object_at(Address address, RemoteMemory& memory) {
  T object{};
  return address % alignof(T) == 0 && memory.read_bytes(address, &object, sizeof object) ? std::optional(object)
                                                                                         : std::nullopt;
}

bool is_thread_block(Address thread, RemoteMemory& memory) {
  return memory.value_at<Address>(thread + kOwnPointerOffset) == thread + kOwnPointerTarget;
}

bool is_join(const FutexCall& call, RemoteMemory& memory, FutexWait& wait) {
  const Address thread = call.address - kTidInThreadBlock;
  if (call.is_private || !is_thread_block(thread, memory)) return false;
  wait.kind = WaitKind::join;
  wait.holder = tid_of_pthread(thread, memory);
  return true;
}

bool is_mutex(const FutexCall& call, RemoteMemory& memory, FutexWait& wait) {
  enum Kind : Word { kType = 3, kRobust = 16, kProtects = 64, kShared = 128, kElision = 256 | 512 };
  const auto mutex = object_at<__pthread_mutex_s>(call.address, memory);
  if (!mutex || (call.command == FUTEX_WAIT_BITSET && !call.is_timed)) return false;
  const auto kind = static_cast<Word>(mutex->__kind);
  if ((kind & ~(kType | kRobust | kProtects | kShared | kElision)) != 0 || call.is_private == ((kind & kShared) != 0))
    return false;
  auto owner = static_cast<Word>(mutex->__owner);
  if ((kind & kRobust) != 0) {
    if ((call.expected & FUTEX_WAITERS) == 0) return false;
    owner = static_cast<Word>(mutex->__lock) & FUTEX_TID_MASK;
  } else {
    constexpr Word kBelowCeiling = (1U << 19U) - 1;
    const bool counts = (kind & kType) == PTHREAD_MUTEX_RECURSIVE || (kind & kProtects) != 0;
    if (((kind & kProtects) != 0 ? call.expected & kBelowCeiling : call.expected) != kContended ||
        mutex->__list.__prev != nullptr || mutex->__list.__next != nullptr || (mutex->__count != 0 && !counts) ||
        mutex->__nusers > kLargestTid) {
      return false;
    }
    // The holder writes its id before it counts itself. A malloc arena looks like that for good.
    if (mutex->__nusers == 0) owner = 0;
  }
  if (owner > kLargestTid) return false;
  wait.kind = WaitKind::mutex;
  wait.holder = static_cast<pid_t>(owner);
  return true;
}

bool is_rwlock(const FutexCall& call, RemoteMemory& memory, FutexWait& wait) {
  enum State : Word { kWritePhase = 1, kWriteLocked = 2, kReadersWait = 4, kReaderShift = 3 };
  constexpr Word kUsed = 2;  // Added to a futex that has waiters.
  using Lock = __pthread_rwlock_arch_t;
  const auto fits = [&](Address offset, WaitKind kind) {
    const auto lock = object_at<Lock>(call.address - offset, memory);
    if (!lock || lock->__pad3 != 0 || lock->__pad4 != 0 || lock->__pad2 != 0 || lock->__flags > 2 ||
        lock->__shared != (call.is_private ? 0 : 1) || static_cast<Word>(lock->__cur_writer) > kLargestTid ||
        lock->__wrphase_futex > 3 || lock->__writers_futex > 3 || lock->__readers >> kReaderShift > kLargestTid ||
        (lock->__readers & (kWritePhase | kWriteLocked)) == 0) {
      return false;
    }
    wait.kind = kind;
    wait.address -= offset;
    wait.holder = lock->__cur_writer;
    wait.readers = (lock->__readers & kWritePhase) == 0 ? lock->__readers >> kReaderShift : 0;
    return true;
  };
  if (call.command != FUTEX_WAIT_BITSET && call.is_timed) return false;
  if (call.expected == (1 | kUsed)) {
    return fits(offsetof(Lock, __wrphase_futex), WaitKind::read_lock) ||
           fits(offsetof(Lock, __writers_futex), WaitKind::write_lock);
  }
  if (call.expected == kUsed) return fits(offsetof(Lock, __wrphase_futex), WaitKind::write_lock);
  // A reader that lets a waiting writer go first.
  constexpr Word kBehindWriter = kWriteLocked | kReadersWait;
  return (call.expected & (kBehindWriter | kWritePhase)) == kBehindWriter && call.expected >> kReaderShift != 0 &&
         memory.value_at<Lock>(call.address).__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP &&
         fits(offsetof(Lock, __readers), WaitKind::read_lock);
}

bool is_semaphore(const FutexCall& call, RemoteMemory& memory, FutexWait& wait) {
  struct alignas(8) Semaphore {
    Word value;
    Word waiters;
    Word sharing;
  };
  const auto semaphore = object_at<Semaphore>(call.address, memory);
  if (!semaphore || call.command != FUTEX_WAIT_BITSET || call.expected != 0 || semaphore->waiters == 0 ||
      semaphore->waiters > kLargestTid || semaphore->sharing != (call.is_private ? 0 : FUTEX_PRIVATE_FLAG)) {
    return false;
  }
  wait.kind = WaitKind::semaphore;
  return true;
}

/// The lock of a `FILE`.
bool is_stream_lock(const FutexCall& call, RemoteMemory& memory, FutexWait& wait) {
  if (call.command != FUTEX_WAIT || call.expected != kContended) return false;
  wait.holder = tid_of_pthread(memory.value_at<Address>(call.address + 2 * sizeof(Word)), memory);
  if (wait.holder != 0) wait.kind = WaitKind::lock;
  return wait.holder != 0;
}

/// musl sets the top bit of every lock that has waiters. The word before a mutex's futex is its type, and only one that
/// is not of the normal type holds its owner's id.
bool is_musl_lock(const FutexCall& call, RemoteMemory& memory, FutexWait& wait) {
  constexpr Word kTypes = 15;
  constexpr Word kSemaphoreOrWriter = ~Word{0};
  if (call.command != FUTEX_WAIT || (call.expected & FUTEX_WAITERS) == 0 || call.expected == kSemaphoreOrWriter)
    return false;
  wait.kind = WaitKind::lock;
  const auto mutex = object_at<std::array<Word, 3>>(call.address - sizeof(Word), memory);
  if (!mutex || call.address % 8 != sizeof(Word)) return true;
  const auto [type, word, waiters] = *mutex;
  const bool is_normal = (type & kTypes) == 0;
  if ((type & ~(kTypes | FUTEX_PRIVATE_FLAG)) != 0 || (is_normal && call.expected != (FUTEX_WAITERS | EBUSY)))
    return true;
  wait.kind = WaitKind::mutex;
  wait.address -= sizeof(Word);
  if (!is_normal && (word & FUTEX_TID_MASK) <= kLargestTid) wait.holder = static_cast<pid_t>(word & FUTEX_TID_MASK);
  return true;
}

}  // namespace

long original_call(const proc::BlockedAt& call, RemoteMemory& memory) {
  if (call.number != SYS_restart_syscall) return call.number;
  if (const auto number = system_call_number(memory.value_at<SystemCallSite>(call.pc - sizeof(SystemCallSite))))
    return *number;
  const FutexCall futex(call);
  Word word = 0;
  const bool fits = futex.waits() && futex.is_timed && memory.read_bytes(futex.address, &word, sizeof word);
  return fits && word == futex.expected ? SYS_futex : call.number;
}

std::optional<FutexWait> read_futex_wait(const proc::BlockedAt& blocked, RemoteMemory& memory) {
  if (original_call(blocked, memory) != SYS_futex) return std::nullopt;
  const FutexCall call(blocked);
  FutexWait wait{.address = call.address, .is_timed = call.is_timed, .is_shared = !call.is_private};
  if (call.inherits_priority()) {
    wait.kind = WaitKind::mutex;
    wait.is_handed_over = true;
    wait.holder = static_cast<pid_t>(memory.value_at<Word>(call.address) & FUTEX_TID_MASK);
    return wait;
  }
  if (!call.waits()) return call.command == FUTEX_WAIT_REQUEUE_PI ? std::optional(wait) : std::nullopt;

  const CallWrapper wrapper = wrapper_at(memory.value_at<SystemCallSite>(blocked.pc - sizeof(SystemCallSite)));
  wait.is_foreign = wrapper == CallWrapper::generic;
  if (wait.is_foreign) {
    constexpr Word kRustWriterAndReaders = 0x7fff'ffff;
    if (call.expected == kContended || call.expected == kRustWriterAndReaders) wait.kind = WaitKind::lock;
    return wait;
  }
  // No lock is a cancellation point.
  const bool may_be_lock = wrapper != CallWrapper::cancellable;
  if (is_join(call, memory, wait) || is_semaphore(call, memory, wait) || !may_be_lock) return wait;
  for (const Recognizer recognize : {is_mutex, is_rwlock, is_stream_lock, is_musl_lock}) {
    if (recognize(call, memory, wait)) return wait;
  }
  // Only glibc's own frames lie this close to the stack pointer.
  constexpr Address kOwnFrames = 128;
  wait.is_refused = call.expected == 0 && !call.is_timed && call.command == FUTEX_WAIT_BITSET &&
                    call.address - blocked.sp < kOwnFrames;
  if (wait.is_refused) wait.kind = WaitKind::mutex;
  if (call.command == FUTEX_WAIT && call.expected == kContended) wait.kind = WaitKind::lock;
  return wait;
}

pid_t tid_of_pthread(Address thread, RemoteMemory& memory) {
  const Word tid = is_thread_block(thread, memory) ? memory.value_at<Word>(thread + kTidInThreadBlock) : 0;
  return tid <= kLargestTid ? static_cast<pid_t>(tid) : 0;
}

RemoteModule* module_of_variable(RemoteProcess& process, Address address) {
  const proc::Mapping* mapping = proc::mapping_at(process.mappings(), address);
  if (mapping == nullptr) return nullptr;
  // Variables that start as zeroes go on in a mapping of no file.
  if (!mapping->path.starts_with('/') && mapping != process.mappings().data()) --mapping;
  RemoteModule* module = process.module_at(mapping->start);
  return module != nullptr && module->elf().segment_at(address, 1, PF_W) != nullptr ? module : nullptr;
}

}  // namespace stacktap

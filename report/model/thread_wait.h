// What one thread waited for at one moment. A Run keeps it as the labels of an entry of `waits`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/run.h"

namespace stacktap::report {

/// The locks come first, and the waits for work last.
enum class WaitKind : std::uint8_t {
  mutex,
  read_lock,
  write_lock,
  lock,  ///< A runtime's, or a futex that is used as one.
  file_lock,
  once,
  output,
  connect,
  call,  ///< Any other system call, or none.
  input,
  join,
  child,
  barrier,
  timer,
  semaphore,
  condition,
  futex,
  events,
  accept,
  signal,
  none,
};

[[nodiscard]] constexpr bool is_lock(WaitKind kind) { return kind <= WaitKind::once; }
[[nodiscard]] std::string_view name_of(WaitKind kind);

/// All text is any bytes.
struct ThreadWait {
  enum class Stuck : std::uint8_t { no, in_cycle, holder_ended };

  std::int32_t tid = 0;  ///< This and `holder` are ids in the helper's PID namespace.
  std::string state;     ///< `running`, `sleeping`, `disk` or `stopped`.
  std::string call;      ///< The system call's name.
  WaitKind kind = WaitKind::none;
  std::string object;       ///< A variable, an address, a file or a child.
  std::string place;        ///< Where an object without a name is: `on the heap`.
  std::int32_t holder = 0;  ///< The thread that must act first; 0 if unknown.
  std::string holder_text;  ///< Says who that is, unless it is just that thread.
  bool is_timed = false;
  Stuck stuck = Stuck::no;
};

inline constexpr const char* kStopped = "stopped";

/// Values of the label `lock_kind` for waits that were seen from outside. The symbolizer leaves none of the second.
inline constexpr const char* kBareLock = "futex";
inline constexpr const char* kAnyFutex = "futex, perhaps no lock";
/// On sleeps of `wall`: the thread holds a lock that others wait for, or may hold one whose holder is not recorded.
inline constexpr const char* kHoldsLabel = "holds_wanted_lock";
inline constexpr const char* kSurelyHolds = "yes";
inline constexpr const char* kMayHold = "perhaps";

/// The object comes first, for the symbolizer to name.
[[nodiscard]] Labels labels_of(const ThreadWait& wait);
/// Its `tid` is 0 if the labels are not those of a ThreadWait.
[[nodiscard]] ThreadWait thread_wait_of(const Run& run, Index labels);

}  // namespace stacktap::report

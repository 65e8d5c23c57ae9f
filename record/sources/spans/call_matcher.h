// Pairs the hits of breakpoints into calls.
//
// A call is known by where its return address lies on the stack. An end counts only if it can be no other call's, and
// a call without one is counted as untimed. So a way out that nobody watches costs a time, and gives no wrong one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "report/model/run.h"

namespace stacktap {

/// What the instruction under a breakpoint is.
enum class Watchpoint : std::uint8_t {
  entry,
  own_return,
  tail_return,     ///< In a function to which it jumps, and which others may call.
  return_address,  ///< In a caller, which may also get there in other ways.
  catch_begins,    ///< The start of `__cxa_begin_catch`.
  long_jump,       ///< The start of `longjmp`.
};

struct Hit {
  Watchpoint point = Watchpoint::entry;
  pid_t tid = 0;
  std::uint64_t time = 0;
  std::uint64_t address = 0;
  std::uint64_t sp = 0;
  std::uint64_t saved_registers = 0;     ///< A hash of those that a function must preserve.
  std::span<const std::uint64_t> stack;  ///< From `sp` on. At an entry or a return, it starts with the return address.
  // Of an entry.
  bool may_be_jump = false;       ///< The function has a jump to its own start.
  bool return_is_watched = true;  ///< If it returns, that will be seen.
  bool jumps_are_watched = true;  ///< So will a `longjmp`.
};

struct EndedCall {
  pid_t tid = 0;
  std::uint64_t sp = 0;
  bool is_timed = false;
  report::Call call;  ///< It has no thread, and ends on CLOCK_MONOTONIC.
};

class CallMatcher {
 public:
  /// These come in the order of time.
  void see(const Hit& hit);
  void leave_cpu(pid_t tid, std::uint64_t time, bool is_preempted);
  void enter_cpu(pid_t tid, std::uint64_t time);
  void end_thread(pid_t tid);
  /// Hits may have been missed until `time`, so the open calls are given up.
  void restart(std::uint64_t time);

  /// Oldest first. While a call is here, it is taken back if it turns out to lie inside one that began unseen.
  std::deque<EndedCall> ended;

 private:
  struct Open {
    Hit entry;
    std::uint64_t return_address = 0;
    std::uint64_t preempted = 0;  ///< The thread's sums at the entry.
    std::uint64_t asleep = 0;
    bool is_inside_caller = false;  ///< The stack showed that the call before it was still open.
    bool saw_long_jump = false;
    std::vector<EndedCall> inner;  ///< They are recursion if this returns, and else calls of their own.
  };
  struct Thread {
    std::vector<Open> open;
    std::uint64_t preempted = 0;
    std::uint64_t asleep = 0;
    std::uint64_t left_cpu = 0;
    bool is_preempted = false;
  };

  void enter(Thread& thread, const Hit& hit);
  void leave(Thread& thread, const Hit& hit);
  void unwind(Thread& thread, const Hit& hit);
  void close(Thread& thread, std::size_t index, std::uint64_t time, bool is_timed);
  void take_back(const Hit& hit);
  void give_up(Thread& thread);

  std::unordered_map<pid_t, Thread> threads_;
  std::uint64_t watching_since_ = 0;
};

}  // namespace stacktap

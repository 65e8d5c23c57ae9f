// Takes samples by stopping threads with ptrace, for machines that forbid perf events.
//
// The tracer is a process of its own, in a session of its own. So a helper that is suspended or slow never keeps a
// thread waiting, and if either is killed, the kernel lets the thread go on.
#pragma once

#include <array>
#include <optional>

#include "core/arch/native/registers.h"
#include "record/remote/python_stack.h"
#include "record/system/fd.h"

namespace stacktap {

struct StoppedSample {
  pid_t pid;
  pid_t tid;
  std::uint64_t time;
  std::uint64_t weight;  ///< The thread's CPU time since its last sample.
  bool is_in_call;
  unwind::Registers registers;
  std::size_t chain_size;
  std::array<unwind::Address, 128> chain;  ///< The pc, and what frame pointers lead to.
  std::size_t python_size;                 ///< 0 if no Python was found, or its frames did not fit.
  std::size_t stack_size;
  std::array<std::byte, std::size_t{63} * 1024> stack;
  std::array<char, std::size_t{32} * 1024> encoded_python;

  [[nodiscard]] std::optional<PythonStack> python() const {
    return python_size != 0 ? std::optional(PythonStack::decode({encoded_python.data(), python_size})) : std::nullopt;
  }
};

class ThreadStopper {
 public:
  /// `interval` is the CPU time between two samples of a thread.
  explicit ThreadStopper(std::uint64_t interval);
  /// Waits until no thread is stopped any more.
  ~ThreadStopper();
  ThreadStopper(const ThreadStopper&) = delete;
  ThreadStopper& operator=(const ThreadStopper&) = delete;

  /// Samples the threads of `pid` until it ends, across `exec`. `is_new` counts its CPU time so far.
  void add(pid_t pid, bool is_new);
  void remove(pid_t pid);
  /// False if none is waiting.
  [[nodiscard]] bool receive(StoppedSample& sample) const;

 private:
  struct Shared;
  static void trace(const Shared& shared, const Fd& socket, std::uint64_t interval);

  Shared* shared_;
  Fd socket_;
  pid_t keeper_ = 0;
};

}  // namespace stacktap

// Judges whether a stopped thread may call `dlopen` and `pthread_create`.
#pragma once

#include <set>
#include <vector>

#include "record/remote/remote_walk.h"

namespace stacktap {

struct Verdict {
  enum class Safety : std::uint8_t {
    safe,
    tolerable,  ///< Nothing unsafe was seen, but the thread is in a signal handler, or its stack is not all known.
    unsafe,
  };
  Safety safety = Safety::unsafe;
  bool in_signal_handler = false;
  /// For an unsafe one: where the return address is with which it will come out to a safe point; 0 if not known.
  Address way_out = 0;
  const char* reason = "";
};

/// How the thread was stopped.
enum class Activity : std::uint8_t {
  running,
  waiting_for_lock,  ///< Perhaps one of the allocator's or the loader's, and perhaps holding another.
  waiting,           ///< In any other blocking system call.
};

/// What a thread is borrowed for.
enum class Errand : std::uint8_t {
  loading,
  visiting,  ///< A call into the loaded agent, which takes none of the loader's locks.
};

class SafePoints {
 public:
  /// The process has glibc.
  SafePoints(RemoteProcess& process, Errand errand);

  [[nodiscard]] Verdict judge(const RemoteStack& stack, Activity activity) const;

 private:
  using Ranges = std::vector<unwind::CodeRange>;

  [[nodiscard]] bool is_libc(const RemoteModule* module) const;
  [[nodiscard]] bool is_system(const RemoteFrame& frame) const;
  [[nodiscard]] bool is_forbidden(const RemoteFrame& frame) const;
  [[nodiscard]] bool is_harmless_run(std::span<const RemoteFrame> run, Activity activity) const;
  [[nodiscard]] Address find_way_out(const RemoteStack& stack, std::size_t outermost_unsafe) const;

  std::vector<RemoteModule*> libc_parts_;
  RemoteModule* loader_;
  RemoteModule* agent_;
  std::set<const RemoteModule*> allocators_;  ///< Libraries that are nothing else.
  Ranges forbidden_;                          ///< Functions under which nothing is safe.
  Ranges harmless_;                           ///< Functions that hold no lock that the agent needs.
  Ranges returning_;                          ///< Functions that no exception leaves.
};

}  // namespace stacktap

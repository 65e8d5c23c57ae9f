// One thread's samples of a counter that happens in the kernel, such as a context switch. A signal there would wake a
// sleeper, so the kernel copies the top of the stack into a ring, and the recorder walks the copy.
#pragma once

#include "record/processes/outside_stacks.h"

namespace stacktap {

class KernelCounter {
 public:
  /// Throws std::system_error if it cannot be opened.
  KernelCounter(const store::Store& store, OutsideStacks& stacks, Event event, store::Id process, pid_t tid);
  ~KernelCounter();
  KernelCounter(const KernelCounter&) = delete;
  KernelCounter& operator=(const KernelCounter&) = delete;

  void drain();

  /// What has happened and is in no sample: the rest of the latest period, and samples that the ring had no room for.
  [[nodiscard]] std::uint64_t unsampled() const;

 private:
  void take_sample(std::span<const std::uint64_t> words);

  const store::Store& store_;
  OutsideStacks& stacks_;
  Event event_;
  store::Id process_;
  pid_t tid_;
  store::Id thread_;
  std::uint32_t part_;  ///< In which `thread_` holds.
  Fd file_;
  void* mapping_ = nullptr;
  std::uint64_t charged_ = 0;
};

}  // namespace stacktap

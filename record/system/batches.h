// Spreads a look at thousands of threads over the CPUs: each file of /proc takes several microseconds.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <deque>
#include <future>
#include <span>
#include <thread>

namespace stacktap {

inline constexpr std::size_t kThreadsPerBatch = 512;

/// Calls `read(batch)` for consecutive parts of `threads`, on other threads if there are several parts, and
/// `use(result)` on the calling thread, in order. No other thread is left when it returns or throws.
template <class Read, class Use>
void read_in_batches(std::span<const pid_t> threads, Read read, Use use) {
  if (threads.size() <= kThreadsPerBatch) return use(read(threads));
  constexpr unsigned kMostAtOnce = 4;
  const std::size_t at_once = std::clamp(std::thread::hardware_concurrency(), 1U, kMostAtOnce);
  std::deque<std::future<decltype(read(threads))>> pending;
  while (!threads.empty() || !pending.empty()) {
    while (!threads.empty() && pending.size() <= at_once) {
      const auto batch = threads.first(std::min(threads.size(), kThreadsPerBatch));
      threads = threads.subspan(batch.size());
      // It is deferred if no thread can be started.
      pending.push_back(std::async(std::launch::async | std::launch::deferred, read, batch));
    }
    use(pending.front().get());
    pending.pop_front();
  }
}

}  // namespace stacktap

// The memory through which the kernel hands over the records of perf events.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <span>
#include <vector>

#include "record/system/fd.h"

namespace stacktap {

class PerfRing {
 public:
  /// The first word is its `perf_event_header`.
  using Record = std::span<const std::uint64_t>;

  /// `size` is a power of two, in bytes. Throws std::system_error if that much memory may not be locked.
  PerfRing(const Fd& event, std::size_t size);
  ~PerfRing();
  PerfRing(const PerfRing&) = delete;
  PerfRing& operator=(const PerfRing&) = delete;

  /// The oldest record that has not been taken; empty if there is none. It stays valid until `release`.
  [[nodiscard]] Record peek();
  void take(Record record) { position_ += record.size_bytes(); }
  /// Gives the room of all taken records back to the kernel.
  void release();

  /// Bytes that the kernel can still write.
  [[nodiscard]] std::size_t room() const;

 private:
  perf_event_mmap_page* page_;
  std::span<const std::uint64_t> words_;
  std::uint64_t position_ = 0;
  std::vector<std::uint64_t> joined_;  ///< The record that runs over the ring's end. There is one at most.
};

}  // namespace stacktap

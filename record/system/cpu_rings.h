// A ring for each CPU, which any number of perf events share, and their records in the order of time.
//
// New threads and children can inherit an event, so that none is missed. The kernel allows that only for an event that
// is tied to a CPU, so each thread that was there before needs one for each CPU.
#pragma once

#include <list>

#include "record/system/perf_ring.h"

namespace stacktap {

[[nodiscard]] std::vector<int> online_cpus();

class CpuRings {
 public:
  struct Opened {
    Fd file;
    std::uint64_t id = 0;
  };
  struct Waiting {
    std::uint64_t time;
    PerfRing::Record words;
    int cpu;
  };
  struct Batch {
    std::vector<Waiting> records;
    std::uint64_t whole_until;  ///< From here on a ring was full, and may have dropped some.
  };

  /// Takes the largest size up to `wanted` that all CPUs can have; 0 if none. Events must use CLOCK_MONOTONIC.
  explicit CpuRings(std::size_t wanted);
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Opens the event on each CPU, and adds them to `opened`. Returns 0, or the errno.
  [[nodiscard]] int open(const perf_event_attr& attributes, pid_t tid, std::vector<Opened>& opened) const;

  /// The records from before `until`, which stay valid until `release`. A ring is full if it has no room for `largest`.
  [[nodiscard]] Batch collect(std::uint64_t until, std::size_t largest, std::uint64_t (*time_of)(PerfRing::Record));
  /// Returns whether a ring has been full.
  bool release(std::size_t largest);

 private:
  struct Cpu {
    Cpu(int index, std::size_t ring_size);
    int number;
    Fd owner;  ///< An event that counts nothing, and so outlives every target.
    PerfRing ring;
  };

  std::size_t size_;
  std::list<Cpu> cpus_;
};

}  // namespace stacktap

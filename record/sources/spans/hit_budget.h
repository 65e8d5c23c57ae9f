// Decides when breakpoints have cost the target enough, and how long they must then stay off.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <unordered_map>

namespace stacktap {

/// Costs are nanoseconds. Each thread has a leaky bucket of them, and all share one more that leaks for every CPU.
class HitBudget {
 public:
  HitBudget(std::uint64_t hit_cost, std::size_t cpus);

  void spend(pid_t tid, std::uint64_t time, std::uint64_t cost);
  void end_thread(pid_t tid) { threads_.erase(tid); }

  /// 0 while the breakpoints may stay on.
  [[nodiscard]] std::uint64_t pause() const { return pause_; }
  /// Whether the last pause was so recent that the next may be due at any moment.
  [[nodiscard]] bool is_tight(std::uint64_t time) const;
  void resume(std::uint64_t time);

 private:
  struct Bucket {
    std::uint64_t time = 0;
    double level = 0;
    double spent = 0;  ///< Since it was last empty.
  };
  void pour(Bucket& bucket, std::uint64_t time, double cost);

  double leak_;
  double cpus_;
  std::unordered_map<pid_t, Bucket> threads_;
  Bucket all_;
  std::uint64_t resumed_at_ = 0;
  std::uint64_t pause_ = 0;
};

}  // namespace stacktap

// The profiles that `serve` hands out. The server's threads ask, and the recorder's thread answers.
#pragma once

#include <future>
#include <list>
#include <mutex>

#include "attach/control/follower.h"
#include "record/sinks/recent_periods.h"
#include "report/model/merger.h"

namespace stacktap {

class ProfileSource {
 public:
  enum class Span : std::uint8_t {
    last_minute,
    since_start,  ///< Allocations and locks alone, by stack. No value ever falls, but for what is live.
    from_now,
  };

  ProfileSource(const std::string& target, const Plan& plan, const InjectOptions& options);

  /// For any other thread. It waits, and throws std::runtime_error if there is no target or the source has closed.
  [[nodiscard]] report::Profile get(Span span, std::uint64_t duration = 0);

  /// For the thread that made this.
  void work(int wake);
  void close();
  [[nodiscard]] const Follower& follower() const { return follower_; }

 private:
  struct Order {
    Span span;
    std::uint64_t duration;
    std::promise<report::Profile> answer;
    std::uint64_t end = 0;
    std::optional<report::Merger> periods;
  };
  void take_period(report::Profile period);
  void begin(Order& order);
  void refuse(Order& order) const;

  std::mutex lock_;  ///< For the next two.
  std::list<Order> new_orders_;
  bool closed_ = false;

  std::list<Order> open_orders_;
  RecentPeriods recent_;
  report::Profile latest_;
  report::Profile since_start_;
  std::uint64_t period_end_ = 0;
  Follower follower_;
};

}  // namespace stacktap

// The profiles that `serve` hands out. The server's threads ask, the recorder's thread closes a period for them, and
// the sink's thread answers.
#pragma once

#include <future>
#include <map>
#include <mutex>

#include "attach/control/follower.h"
#include "attach/serve/served_profiles.h"

namespace stacktap {

class ProfileSource {
 public:
  enum class Span : std::uint8_t { last_minute, since_start, from_now };
  struct Answer {
    std::optional<report::Profile> profile;  ///< Empty while there is no target.
    std::string notice;                      ///< Why there is none, or that the target has restarted.
  };

  /// It waits for a name that no process has yet. Otherwise it throws if the target cannot be attached to.
  ProfileSource(const std::string& target, const Plan& plan, const InjectOptions& options,
                const report::ReportOptions& report);

  /// For any other thread. It waits.
  [[nodiscard]] Answer get(Span span, std::uint64_t duration = 0);

  /// For the thread that made this.
  void work(int wake);
  void close();
  [[nodiscard]] const Follower& follower() const { return follower_; }

 private:
  struct Order {
    Span span;
    std::uint64_t duration;
    std::promise<Answer> answer;
    ServedProfiles::Span periods;
  };
  using Orders = std::vector<std::shared_ptr<Order>>;

  void watch_for_restart();
  void begin(const std::shared_ptr<Order>& order);
  void end_orders(std::uint64_t until, const std::string& notice);

  std::mutex lock_;  ///< For the next two.
  Orders new_orders_;
  bool closed_ = false;

  std::multimap<std::uint64_t, std::shared_ptr<Order>> open_orders_;  ///< By their ends.
  std::uint64_t period_end_ = 0;
  pid_t latest_pid_ = 0;
  std::string restart_notice_;
  ServedProfiles profiles_;
  Follower follower_;  ///< Last, since its jobs use the rest.
};

}  // namespace stacktap

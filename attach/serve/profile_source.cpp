#include "attach/serve/profile_source.h"

#include <fmt/chrono.h>

#include "record/system/clock.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

constexpr std::uint64_t kLongestPeriod = 5 * kSecond;
constexpr const char* kEnding = "stacktap is ending";

}  // namespace

ProfileSource::ProfileSource(const std::string& target, const Plan& plan, const InjectOptions& options,
                             const report::ReportOptions& report)
    : period_end_(now() + kLongestPeriod), follower_(target, plan, options, report, profiles_) {
  if (!is_name(target) || any_process_is_named(target)) follower_.attach();
  latest_pid_ = follower_.pid();
}

ProfileSource::Answer ProfileSource::get(Span span, std::uint64_t duration) {
  std::future<Answer> answer;
  {
    const std::lock_guard held(lock_);
    if (closed_) return {.notice = kEnding};
    answer = new_orders_.emplace_back(std::make_shared<Order>(Order{span, duration}))->answer.get_future();
  }
  return answer.get();
}

void ProfileSource::watch_for_restart() {
  const pid_t pid = follower_.pid();
  if (pid == 0 || pid == latest_pid_ || std::exchange(latest_pid_, pid) == 0) return;
  restart_notice_ = fmt::format("{} restarted at {:%F %T} as process {}. Only that process is shown.",
                                proc::name_of(pid), fmt::localtime(std::time(nullptr)), pid);
}

void ProfileSource::begin(const std::shared_ptr<Order>& order) {
  if (follower_.pid() == 0) return order->answer.set_value({.notice = follower_.state()});
  if (order->span == Span::from_now) {
    open_orders_.emplace(now() + order->duration, order);
    return follower_.after_sink([this, order] { order->periods = profiles_.begin_span(); });
  }
  follower_.after_sink([this, order, notice = restart_notice_] {
    order->answer.set_value(
        {order->span == Span::last_minute ? profiles_.last_minute() : profiles_.since_start(), notice});
  });
}

void ProfileSource::end_orders(std::uint64_t until, const std::string& notice) {
  while (!open_orders_.empty() && open_orders_.begin()->first <= until) {
    follower_.after_sink([this, notice, order = open_orders_.extract(open_orders_.begin()).mapped()] {
      order->answer.set_value({profiles_.end_span(order->periods), notice});
    });
  }
}

void ProfileSource::work(int wake) {
  const std::uint64_t deadline = std::min(period_end_, open_orders_.empty() ? UINT64_MAX : open_orders_.begin()->first);
  follower_.work(wake, deadline);
  watch_for_restart();

  Orders orders;
  {
    const std::lock_guard held(lock_);
    orders.swap(new_orders_);
  }
  const std::uint64_t time = now();
  if (orders.empty() && time < deadline) return;
  follower_.close_period();
  period_end_ = time + kLongestPeriod;
  end_orders(time, follower_.state());
  for (const auto& order : orders) begin(order);
}

void ProfileSource::close() {
  const std::lock_guard held(lock_);
  closed_ = true;
  for (const auto& order : std::exchange(new_orders_, {})) order->answer.set_value({.notice = kEnding});
  end_orders(UINT64_MAX, kEnding);
}

}  // namespace stacktap

#include "attach/control/follower.h"

#include <fmt/core.h>
#include <poll.h>

#include "record/system/clock.h"
#include "record/system/target.h"

namespace stacktap {

Follower::Follower(std::string target, const Plan& plan, const InjectOptions& options, TakePeriod take)
    : target_(std::move(target)), plan_(plan), options_(options), take_(std::move(take)) {
  plan_.has_periods = true;
  attach();
}

void Follower::attach() {
  pid_ = find_target(target_);
  recorder_.emplace(make_store(plan_));
  recorder_->command = proc::command_line_of(pid_);
  recorder_->attach(pid_, options_);
  state_ = fmt::format("profiling process {}", describe_process(pid_));
}

void Follower::close_period() {
  if (recorder_) take_(recorder_->close_period());
}

void Follower::work(int wake, std::uint64_t deadline) {
  constexpr std::uint64_t kBetweenTries = 500 * kMillisecond;
  if (recorder_) {
    recorder_->work(wake, deadline);
    if (!recorder_->stopped() && !recorder_->targets_ended()) return;
    const bool was_stopped = recorder_->stopped();
    recorder_->stop();
    take_(recorder_->profile());
    recorder_.reset();
    ended_ = was_stopped || !is_name(target_);
    state_ = was_stopped ? "another stacktap stopped the profile" : fmt::format("process {} has ended", pid_);
    return;
  }

  pollfd woken{wake, POLLIN};
  const timespec span = timespec_of(std::min(kBetweenTries / 10, deadline - std::min(deadline, now())));
  ppoll(&woken, 1, &span, nullptr);
  if (ended_ || now() < next_try_) return;
  try {
    attach();
  } catch (const std::runtime_error& error) {
    recorder_.reset();
    const std::string_view cause = error.what();
    state_ =
        fmt::format("waiting for '{}': {}", target_, cause.substr(0, std::min(cause.find(". "), cause.find('\n'))));
  }
  next_try_ = now() + kBetweenTries;
}

}  // namespace stacktap

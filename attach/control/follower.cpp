#include "attach/control/follower.h"

#include <fmt/core.h>
#include <poll.h>

#include "attach/control/attachments.h"
#include "attach/control/span_request.h"
#include "record/system/clock.h"
#include "record/system/target.h"

namespace stacktap {

Follower::Follower(std::string target, const Plan& plan, const InjectOptions& options, report::ReportOptions report,
                   Sink& sink)
    : target_(std::move(target)), plan_(plan), options_(options), report_(std::move(report)), sink_(sink) {
  plan_.has_periods = true;
}

void Follower::attach() {
  pid_ = find_target(target_);
  recorder_.emplace(make_store(plan_)).add_sink(sink_);
  FunctionSpans* spans = add_function_spans(*recorder_, report_);
  Attachments::attach(*recorder_, {pid_}, options_);
  check_span_function(spans);
  state_ = fmt::format("profiling process {}", describe_process(pid_));
}

void Follower::try_to_attach() {
  state_ = fmt::format("waiting for '{}' to start{}", target_, pid_ != 0 ? " again" : "");
  try {
    if (any_process_is_named(target_)) attach();
  } catch (const std::exception& error) {
    recorder_.reset();
    const std::string_view cause = error.what();
    state_ =
        fmt::format("waiting for '{}': {}", target_, cause.substr(0, std::min(cause.find(". "), cause.find('\n'))));
  }
}

void Follower::close_period() {
  if (recorder_) recorder_->close_period();
}

void Follower::after_sink(std::function<void()> job) { recorder_ ? recorder_->after_sinks(std::move(job)) : job(); }

void Follower::work(int wake, std::uint64_t deadline) {
  constexpr std::uint64_t kBetweenTries = 500 * kMillisecond;
  if (recorder_) {
    recorder_->work(wake, deadline);
    const bool was_stopped = recorder_->stopped();
    if (!was_stopped && !recorder_->targets.processes.have_ended()) return;
    sink_.finish(recorder_->finish().profile());
    recorder_.reset();
    ended_ = was_stopped || !is_name(target_);
    state_ = was_stopped ? "another stacktap stopped the profile" : fmt::format("process {} has ended", pid_);
  } else if (!ended_ && now() >= next_try_) {
    try_to_attach();
    next_try_ = now() + kBetweenTries;
  } else {
    pollfd woken{wake, POLLIN};
    const timespec span = timespec_of(std::min(kBetweenTries / 10, deadline - std::min(deadline, now())));
    ppoll(&woken, 1, &span, nullptr);
  }
}

}  // namespace stacktap

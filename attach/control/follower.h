// A profile without end, taken in periods, for `serve` and `top`. A target that was named is followed across restarts.
#pragma once

#include <optional>

#include "attach/inject/inject.h"
#include "record/recorder/recorder.h"
#include "report/options.h"

namespace stacktap {

class Follower {
 public:
  /// `sink` outlives this. It is finished at the end of each process, and then takes the periods of the next.
  Follower(std::string target, const Plan& plan, const InjectOptions& options, report::ReportOptions report,
           Sink& sink);

  /// Throws if the target cannot be attached to now. Without this call, `work` waits until it can.
  void attach();

  /// Does one round of work, after waiting as `Recorder::work` does.
  void work(int wake, std::uint64_t deadline);
  void close_period();
  void after_sink(std::function<void()> job);
  [[nodiscard]] bool sink_is_behind() const { return recorder_ && recorder_->sinks_are_behind(); }

  /// The process that is being profiled, or 0.
  [[nodiscard]] pid_t pid() const { return recorder_ ? pid_ : 0; }
  /// Whether there will be no more periods.
  [[nodiscard]] bool ended() const { return ended_; }
  /// A sentence about the target.
  [[nodiscard]] const std::string& state() const { return state_; }

 private:
  void try_to_attach();

  std::string target_;
  Plan plan_;
  InjectOptions options_;
  report::ReportOptions report_;
  Sink& sink_;
  std::optional<Recorder> recorder_;
  pid_t pid_ = 0;
  std::uint64_t next_try_ = 0;
  bool ended_ = false;
  std::string state_;
};

}  // namespace stacktap

// A profile without end, taken in periods, for `serve` and `top`. A target that was named is followed across restarts.
#pragma once

#include <optional>

#include "record/recorder/recorder.h"

namespace stacktap {

class Follower {
 public:
  using TakePeriod = std::function<void(report::Profile)>;

  /// Throws if the target cannot be attached to now. `take` gets every period, the last of each process too.
  Follower(std::string target, const Plan& plan, const InjectOptions& options, TakePeriod take);

  /// Does one round of work, after waiting as `Recorder::work` does.
  void work(int wake, std::uint64_t deadline);
  void close_period();

  [[nodiscard]] bool attached() const { return recorder_.has_value(); }
  /// Whether there will be no more periods.
  [[nodiscard]] bool ended() const { return ended_; }
  /// A sentence about the target.
  [[nodiscard]] const std::string& state() const { return state_; }

 private:
  void attach();

  std::string target_;
  Plan plan_;
  InjectOptions options_;
  TakePeriod take_;
  std::optional<Recorder> recorder_;
  pid_t pid_ = 0;
  std::uint64_t next_try_ = 0;
  bool ended_ = false;
  std::string state_;
};

}  // namespace stacktap

// When a profile begins and ends, and when and where it is written: once, each period, or around each spike.
#pragma once

#include <optional>

#include "attach/commands/invocation.h"
#include "record/recorder/recorder.h"
#include "record/recorder/trigger.h"
#include "record/sinks/file_series.h"
#include "record/sinks/output.h"
#include "record/sinks/recent_periods.h"
#include "record/system/signal_queue.h"

namespace stacktap {

class Schedule {
 public:
  /// `stream` takes a single report that has no file. Throws std::invalid_argument now if it could not be written
  /// later.
  Schedule(const Invocation& invocation, int stream);
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  /// Empty for a stream.
  [[nodiscard]] const std::string& file() const;
  [[nodiscard]] bool is_continuous() const { return !output_; }

  /// Times count from now. `recorder` must outlive the other calls.
  void begin(Recorder& recorder, pid_t target);

  /// One round of the recorder's work, and whatever is due. It stops the recorder once the duration has passed.
  void work(const SignalQueue& signals);

  /// Works until the duration has passed, the targets have ended, another helper stops the profile or a signal comes.
  void work_to_the_end(const SignalQueue& signals, const std::function<void()>& each_round);

  /// Writes what the end of the profile calls for, given its last period. A later call replaces that.
  void finish(const report::Profile& last);

 private:
  void end_period();
  void watch_for_spike();
  void save_last_seconds(const report::Profile& current, const std::string& cause);
  void write(FileSeries& files, report::Profile profile, std::string_view announcement);

  std::optional<std::uint64_t> duration_;
  std::uint64_t delay_;
  std::uint64_t period_ = 0;
  std::string trigger_text_;
  std::optional<Trigger> trigger_;
  std::optional<Output> output_;
  std::optional<FileSeries> period_files_;
  std::optional<FileSeries> spike_files_;
  RecentPeriods recent_;

  Recorder* recorder_ = nullptr;
  pid_t target_ = 0;
  std::uint64_t end_ = UINT64_MAX;
  std::uint64_t period_end_ = UINT64_MAX;
  std::uint64_t spike_end_ = UINT64_MAX;
  std::size_t files_lost_ = 0;
  std::size_t spikes_ = 0;
};

}  // namespace stacktap

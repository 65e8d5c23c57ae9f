// When a profile begins and ends, and which sinks it goes to: once, each period, or around each spike.
#pragma once

#include <optional>

#include "record/recorder/recorder.h"
#include "record/recorder/schedule_options.h"
#include "record/recorder/trigger.h"
#include "record/sinks/output.h"
#include "record/sinks/spike_files.h"
#include "record/system/signal_queue.h"

namespace stacktap {

/// It must outlive the recorder that it is given.
class Schedule {
 public:
  /// `stream` takes a single report that has no file. Throws std::invalid_argument now if it could not be written
  /// later.
  Schedule(ScheduleOptions options, const report::ReportOptions& report, int stream);

  /// Empty for a stream.
  [[nodiscard]] const std::string& file() const;
  [[nodiscard]] bool is_continuous() const { return !output_; }

  /// Times count from now. `pids` are the processes that the user named.
  void begin(Recorder& recorder, const std::vector<pid_t>& pids);

  /// One round of the recorder's work, and whatever is due. It stops the recorder once the duration has passed.
  void work(const SignalQueue& signals);

  /// Works until the duration has passed, the targets have ended, another helper stops the profile or a signal comes.
  void work_to_the_end(const SignalQueue& signals, const std::function<void()>& each_round);

  /// Like `Sink::finish`, for all of its sinks. Throws std::runtime_error if the last file could not be written.
  void finish(const Period& last);

 private:
  [[nodiscard]] std::uint64_t period() const;
  void keep_parts();
  void end_period();
  void watch_for_spike();

  ScheduleOptions options_;
  std::optional<Trigger> trigger_;
  std::optional<Output> output_;
  std::optional<FileSeries> period_files_;
  std::optional<FileSeries> spike_files_;
  std::optional<SpikeFiles> spikes_;
  RecentPeriods recent_;

  Recorder* recorder_ = nullptr;
  std::atomic<bool> is_delayed_;
  std::uint64_t end_ = UINT64_MAX;
  std::uint64_t period_end_ = UINT64_MAX;
  std::uint64_t spike_end_ = UINT64_MAX;
};

}  // namespace stacktap

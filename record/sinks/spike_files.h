// The files of `--trigger`: the seconds around each spike, and those before a bad end.
#pragma once

#include <atomic>

#include "record/sinks/file_series.h"
#include "record/sinks/recent_periods.h"
#include "record/system/clock.h"

namespace stacktap {

class SpikeFiles final : public Sink {
 public:
  static constexpr std::uint64_t kBefore = 10 * kSecond;
  static constexpr std::uint64_t kAfter = 5 * kSecond;

  /// `condition` is as the user typed it. `files` and `recent` outlive this.
  SpikeFiles(std::string condition, FileSeries& files, const RecentPeriods& recent)
      : condition_(std::move(condition)), files_(files), recent_(recent) {}

  /// The processes whose bad end is worth a file.
  void watch(std::vector<pid_t> pids) { watched_ = std::move(pids); }

  /// For any thread. The spike is saved by `save_spike`, or else by `finish`.
  void begin_spike() { ++spikes_begun_; }
  void save_spike(const report::Profile& current);

  void finish(const report::Profile& last) override;

 private:
  void save(const report::Profile& current, const std::string& cause);

  std::string condition_;
  FileSeries& files_;
  const RecentPeriods& recent_;
  std::vector<pid_t> watched_;
  std::atomic<std::size_t> spikes_begun_ = 0;
  std::size_t spikes_saved_ = 0;
};

}  // namespace stacktap

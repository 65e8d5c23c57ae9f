// The closed periods of the last minute, for a flight recorder.
#pragma once

#include <deque>
#include <string>

#include "record/sinks/sink.h"

namespace stacktap {

class RecentPeriods final : public Sink {
 public:
  /// Forgets those that are no longer needed to cover a minute.
  void take(const report::Profile& period) override;
  void clear() { periods_.clear(); }

  /// `current` and the periods before it as one profile: as many as fit in `longest`.
  [[nodiscard]] report::Profile with(report::Profile current, std::uint64_t longest = UINT64_MAX) const;

 private:
  struct Period {
    std::string recording;
    std::int64_t start;
  };
  std::deque<Period> periods_;
};

}  // namespace stacktap

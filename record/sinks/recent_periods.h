// The closed periods of the last minute, for a flight recorder.
#pragma once

#include <deque>
#include <string>

#include "report/model/profile.h"

namespace stacktap {

class RecentPeriods {
 public:
  /// Forgets those that are no longer needed to cover a minute.
  void add(const report::Profile& period);

  /// All of them and `current` as one profile.
  [[nodiscard]] report::Profile with(report::Profile current) const;

 private:
  struct Period {
    std::string recording;
    std::uint64_t duration;
  };
  std::deque<Period> periods_;
  std::uint64_t covered_ = 0;
};

}  // namespace stacktap

// When the recorder takes what is in the store as a part of its period, and so has that room again.
#pragma once

#include "record/period/table_room.h"

namespace stacktap {

class PartPace {
 public:
  explicit PartPace(const store::Store& first) : room_(first), began_(first.settings().start_time) {}

  /// `part` has only what was carried over to it.
  void begin_part(const store::Store& part);

  /// `has_file` says whether parts go to a file that outlives the recorder. `unnamed` parts still wait for their names.
  [[nodiscard]] bool is_due(const store::Store& part, bool has_file, std::size_t unnamed) const;

 private:
  TableRoom room_;
  std::uint64_t began_;
  std::uint64_t earlier_samples_ = 0;  ///< That the timeline's rings have taken.
};

}  // namespace stacktap

// The first signal's frame goes on the thread's own stack, so there must be no doubt that it fits.
#pragma once

#include "record/system/fd.h"
#include "record/system/procfs.h"

namespace stacktap {

class StackRoom {
 public:
  /// Reads the mappings of the process that `tid` is a thread of.
  explicit StackRoom(pid_t tid);

  /// False if that thread had ended.
  [[nodiscard]] bool is_known() const { return !mappings_.empty(); }
  /// For any thread but the first. `call` is where it sleeps.
  [[nodiscard]] bool is_ample(pid_t tid, const std::optional<proc::BlockedAt>& call) const;

 private:
  [[nodiscard]] bool has_touched_end_of(const proc::Mapping& stack) const;

  Fd page_map_;
  std::vector<proc::Mapping> mappings_;
};

}  // namespace stacktap

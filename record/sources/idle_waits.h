// Where the threads wait while the targets hardly run, so that a profile without `wall` can still say what they do.
// Nothing here signals or stops a thread.
#pragma once

#include <deque>

#include "record/sources/source.h"

namespace stacktap {

class IdleWaits final : public Source {
 public:
  explicit IdleWaits(Targets& targets);

  void update() override;
  /// Looks once, if the part has had no look yet.
  void catch_up() override;
  void enter_part(const store::Store& closed, std::optional<std::uint64_t> period_end) override;

 private:
  using Thread = std::pair<store::Id, pid_t>;

  void look_if_idle();
  void look_at(Thread thread);

  Targets& targets_;
  std::uint64_t checked_at_;
  std::uint64_t next_check_;
  std::uint64_t cpu_ = 0;                ///< What the targets had used at that time.
  std::deque<Thread> due_;               ///< Many threads take turns.
  std::map<Thread, store::Id> records_;  ///< In the current part.
};

}  // namespace stacktap

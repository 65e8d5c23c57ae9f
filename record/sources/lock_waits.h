// Waits for locks that their threads have not charged, and may never: in a deadlock, or in a process that is killed.
#pragma once

#include "record/sources/source.h"

namespace stacktap {

/// It must come before the source that frees the slots of ended processes.
class LockWaits final : public Source {
 public:
  explicit LockWaits(const Targets& targets) : targets_(targets) {}

  /// Ends the waits of processes that have ended.
  void update() override;
  /// Moves each wait to the new part. At the end of a period, it first charges the time so far to `closed`.
  void enter_part(const store::Store& closed, std::optional<std::uint64_t> period_end) override;
  void fill(SnapshotBuilder& part) override;
  void stop(std::uint64_t time) override;

 private:
  struct Wait {
    store::ThreadSlot& slot;
    store::Id total;
    std::uint64_t since;
    std::uint64_t process_ended_at;  ///< 0 if it lives.
  };
  [[nodiscard]] std::vector<Wait> open_waits(const store::Store& part, std::uint64_t time) const;
  static void charge(const store::Store& part, const Wait& wait, std::uint64_t until, std::uint64_t next_start);

  const Targets& targets_;
};

}  // namespace stacktap

// What the reader of a report must be told: what the agents have logged, and how long sampling was paused.
#pragma once

#include "record/sources/patient_cursor.h"
#include "record/sources/source.h"
#include "record/system/clock.h"

namespace stacktap {

class AgentNotes final : public Source {
 public:
  /// Is offered each notice first, and returns whether it has dealt with it.
  using Taker = std::function<bool(const store::LogRecord&)>;

  explicit AgentNotes(Targets& targets) : targets_(targets) {}
  void set_taker(Taker taker) { taker_ = std::move(taker); }

  void update() override;
  void fill(SnapshotBuilder& part) override;
  void forget_period(std::uint64_t /*time*/) override { paused_time_ = 0; }

 private:
  void drain_log();

  Targets& targets_;
  Taker taker_;
  PatientCursor<store::LogRecord> cursor_;
  std::uint64_t updated_at_ = now();
  std::uint64_t paused_time_ = 0;  ///< In the current period.
};

}  // namespace stacktap

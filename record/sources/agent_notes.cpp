#include "record/sources/agent_notes.h"

#include <fmt/core.h>

namespace stacktap {

void AgentNotes::drain_log() {
  cursor_.drain(targets_.store.log(), now(), [this](const store::LogRecord& record) {
    if (!taker_ || !taker_(record)) targets_.notices.add(record, targets_.processes);
  });
}

void AgentNotes::update() {
  drain_log();
  const std::uint64_t before = std::exchange(updated_at_, now());
  if (targets_.store.paused()) paused_time_ += updated_at_ - before;
}

void AgentNotes::fill(SnapshotBuilder& part) {
  drain_log();
  std::vector<std::string>& notes = part.run().notes;
  std::ranges::copy(targets_.notices.sentences(), std::back_inserter(notes));
  if (paused_time_ != 0)
    notes.push_back(fmt::format("Sampling was paused for {:.1f} s of this time.", seconds_of(paused_time_)));
}

}  // namespace stacktap

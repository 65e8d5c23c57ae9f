#include "record/sources/lock_waits.h"

#include "record/period/carry_over.h"
#include "record/system/clock.h"

namespace stacktap {

std::vector<LockWaits::Wait> LockWaits::open_waits(const store::Store& part, std::uint64_t time) const {
  std::vector<Wait> waits;
  part.header().used_slots.for_each([&](std::uint32_t index) {
    store::ThreadSlot& slot = part.slots()[index];
    const std::uint64_t since = slot.waiting_since;
    const std::uint64_t total = slot.waiting_total;
    if (since < part.settings().start_time || since > time || total >> 32U != part.part()) return;
    const TrackedProcess* process = targets_.processes.find(static_cast<store::Id>(slot.owner >> 32U));
    waits.push_back({slot, static_cast<store::Id>(total), since, process != nullptr ? process->ended_at : 0});
  });
  return waits;
}

// Whoever takes the start out of the slot charges the wait: this, or the thread if its wait has ended meanwhile.
void LockWaits::charge(const store::Store& part, const Wait& wait, std::uint64_t until, std::uint64_t next_start) {
  std::uint64_t since = wait.since;
  if (!wait.slot.waiting_since.compare_exchange_strong(since, next_start) || until <= since) return;
  part.add_to(wait.total, Event::lock, 1, until - since);
  part.add_to_timeline(wait.total, until - since, until, store::kNoCpu);
}

void LockWaits::update() {
  for (const Wait& wait : open_waits(targets_.store, now())) {
    if (wait.process_ended_at != 0) charge(targets_.store, wait, wait.process_ended_at, 0);
  }
}

void LockWaits::enter_part(const store::Store& closed, std::optional<std::uint64_t> period_end) {
  const store::Store& next = targets_.store;
  CarryOver carry(closed, next);
  for (const Wait& wait : open_waits(closed, now())) {
    const store::TotalRecord* record = closed.totals().at(wait.total);
    store::Account account = record != nullptr ? carry.account(record->account) : store::Account{};
    account.event = Event::lock;
    const store::Id moved = record != nullptr ? next.find_total(account, 0) : store::kNoId;
    std::uint64_t total = std::uint64_t{closed.part()} << 32U | wait.total;
    if (wait.slot.waiting_total.compare_exchange_strong(total, std::uint64_t{next.part()} << 32U | moved) && period_end)
      charge(closed, wait, *period_end, std::max(*period_end, wait.since));
  }
  targets_.wait_for_writers();  // A thread whose wait has just ended may have read the old total.
}

void LockWaits::fill(SnapshotBuilder& part) {
  for (const Wait& wait : open_waits(part.store(), part.end()))
    part.add_to_total(wait.total, 1, part.end() - wait.since);
}

void LockWaits::stop(std::uint64_t time) {
  for (const Wait& wait : open_waits(targets_.store, now())) charge(targets_.store, wait, time, 0);
}

}  // namespace stacktap
